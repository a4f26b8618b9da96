#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "daemon/transfers/fabric/inquiry/blame.h"
#include "daemon/transfers/fabric/inquiry/peer_finder.h"

namespace dmaready {

// Sleep until then, or until a peer's session ends.
struct Wait {
  Uptime until;
};

// Have the node run this rail's loopback.
struct AskLoopback {};

// One rail's dealings with its peers: what to ask for next, whom to accept, and when a round is over. It has
// no thread, clock or socket, so a whole fleet of them can be simulated.
class Inquiry {
 public:
  static constexpr Seconds kMaxRound{180};

  using Move = std::variant<Ask, Ping, AskLoopback, Wait, Round>;

  // `seed` is hashed from the names of the node and the rail. A pass is recent for `pass_life`.
  Inquiry(std::string leaf, std::uint64_t seed, Seconds pass_life);

  const std::string& leaf() const { return evidence_.leaf; }
  void set_leaf(std::string leaf) { evidence_.leaf = std::move(leaf); }
  void recall(RailPast past);
  // The peers' rails that this port has reached, and those that the node's other ports have.
  const std::set<RailPosition>& reached() const { return evidence_.reached; }
  void recall_siblings(std::set<RailPosition> reached) { evidence_.reached_by_siblings = std::move(reached); }

  // A round of this end's own. If peers are `named`, the first session is with one of them.
  void begin(std::shared_ptr<const PeerList> peers, std::vector<PeerAddress> named, Uptime now);
  // A Round ends it.
  Move next(Uptime now);
  // What came of the last Ask, unless it led to a trial.
  void answered(const Ask& ask, const SessionResponse& response, Uptime now);
  // Which addresses of the last Ping answered, and this port's own if it did.
  void pinged(const std::set<std::string>& answered);
  // Nothing if it could not be run.
  void looped_back(std::optional<Measured> seen);
  // Ends the round early, for a reason of this node's.
  Round abandon(Deferral why, Uptime now);
  // Whether peers' sessions have left something to conclude.
  bool has_trials() const { return !evidence_.trials.empty(); }

  // A session at either end's wish. True if a round should now begin.
  bool met(Trial trial);

  RailStatus news(Uptime now) const;
  // Whether this rail is not what the asker wants.
  bool is_unfit(const SessionCriteria& wish, const std::string& askers_leaf, Uptime now) const;

 private:
  bool counts(const Trial& trial) const;
  bool repeats_by_other_address(const Trial& trial) const;
  // True if a round should now begin.
  bool take_others_failure(const Trial& trial);
  std::optional<Move> seek(const Wanted& wanted, Uptime now);
  std::optional<Move> poll_witnesses(Uptime now);
  std::optional<Move> sample_peers(Uptime now);
  void take_news(const PeerAddress& address, const SessionResponse& response, Uptime now);
  void take_follow_up(const SessionResponse& response);
  void note_named_peer(const Trial& trial);
  void note_reach(const Trial& trial, bool counted);
  Round finish(Decision decision, Uptime now);
  void note_wrong_data(Round& round);

  RoundEvidence evidence_;
  PeerFinder finder_;
  Seconds pass_life_;

  // Across rounds.
  bool has_recalled_ = false;
  bool troubled_ = false;
  bool degraded_ = false;
  std::size_t corrupt_peers_ = 0;  // as the last round left it
  std::optional<Uptime> passed_at_;
  std::optional<Uptime> flaky_at_;
  std::vector<Uptime> spoilt_testimonies_;  // when rounds for another's sake ran into failures of their own

  // Of the round under way, or the one that is due.
  struct Progress {
    Uptime deadline;
    Uptime resume_at;
    std::vector<PeerAddress> named;  // until one of them has met
    std::optional<std::uint64_t> named_instance;
    std::optional<Problem> with_named_peer;
    std::optional<PeerSample> sample;
    std::vector<Accuser> accusers;  // yet to be asked whether they have proved to be at fault
    std::vector<std::string> corrupting_peers;
    bool searching = false;
    bool testifies = false;  // it began because this rail failed as a witness
  } round_;
};

}  // namespace dmaready
