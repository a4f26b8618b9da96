#pragma once

// What a rail's round has shown so far, and what may follow from that.

#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "daemon/transfers/fabric/inquiry/peer_sample.h"
#include "daemon/transfers/fabric/inquiry/trial.h"

namespace dmaready {

enum class Need {
  partner,
  named_peer,      // that an operator chose
  second_partner,  // a pair runs at its slower end's rate, so one warning may be the other's
  repeat,
  near_witness,
  far_witness,
  other_rail,  // a witness's, in case the rails were matched wrongly
  testimony,
  sample,        // see PeerSample
  listing,       // among the ports that seek an ally; it takes no session
  ally,          // a peer on this port's side, if the fabric has split
  loopback,      // a fresh one, with the same GPU and port
  confirmation,  // with a witness that has testified, in case an outage of the whole rail has just ended
};

// What the daemon already holds against a rail.
struct RailPast {
  std::optional<Observation> fault;  // blamed on this node or on the fabric
  std::optional<Observation> corruption;
  bool awaits_loopback = false;     // see gpu_fault.h
  std::optional<Uptime> passed_at;  // if its result is a clean pass

  bool is_condemned() const { return fault && marks_port_faulty(*fault); }
  bool corrupts() const { return corruption && corruption->blame != Blame::undetermined; }
  std::vector<Accuser> accusers() const { return corruption ? corruption->accusers : std::vector<Accuser>(); }
};

// From its standing result with its time, and the corruption that stands against it.
RailPast rail_past(const Observations& result, Uptime at, const Observations& corruption);

struct RoundEvidence {
  std::vector<Trial> trials;  // in order
  RailPast past;
  std::string leaf;
  std::set<RailPosition> reached;              // the peers' rails that this port has ever reached
  std::set<RailPosition> reached_by_siblings;  // and those that the node's other ports have
  bool failed_before = false;                  // in the last round, with no pass since
  std::size_t confirmations = 0;
  std::optional<SampleResult> sample;
  std::optional<Measured> loopback;
  std::set<Need> unmet;  // what was sought in vain

  bool may_seek(Need need) const { return !unmet.contains(need); }
  bool loses_long_packets() const;
  bool wants_sample() const { return !sample && may_seek(Need::sample); }
};

struct Wanted {
  Need need;
  std::vector<PeerAddress> peers;  // if only these will do
  std::optional<int> rank;         // of another rail
};

struct NoEvidence {
  std::optional<Problem> unconfirmed;
};

struct Decision {
  std::variant<Wanted, Round, NoEvidence> next;
  bool troubled = false;  // a failure stands that no witness has cleared
};

}  // namespace dmaready
