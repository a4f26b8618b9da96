#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/transfers/fabric/inquiry/search.h"

namespace dmaready {

// See RailEndpoint.
struct PingTarget {
  std::string address;
  std::uint16_t lid = 0;
};

// Ping these from the port, all at once.
struct Ping {
  std::vector<PingTarget> targets;

  // An InfiniBand port pings itself too, since its silence counts only if it can ping at all.
  std::vector<PingTarget> targets_from(const PingTarget& own) const;
};

struct SampleResult {
  std::size_t peers = 0;
  std::size_t flaky = 0;
  std::size_t pinged = 0;
  std::size_t silent_and_troubled = 0;
  std::map<std::uint64_t, PeerAddress> answered;  // by instance

  bool is_noisy() const { return flaky * 6 > peers; }
};

// Asks some peers for their news, busy or not, and pings them. Witnesses are idle, and the idle nodes may all
// be behind one broken switch; these are a fair sample of the fleet.
class PeerSample {
 public:
  // It takes the peers from this place on.
  PeerSample(const PeerList& peers, std::size_t place, Uptime now);

  void add(const PeerAddress& address, const RailEndpoint& end);
  // Nothing once it is time to ping.
  std::optional<Ask> next_ask(Uptime now) const;
  std::vector<PingTarget> targets() const;
  SampleResult result(const std::set<std::string>& answered) const;

 private:
  struct Sampled {
    PeerAddress daemon;
    RailEndpoint end;
  };

  std::vector<PeerAddress> unasked_;
  std::map<std::uint64_t, Sampled> sampled_;  // by instance
  Uptime deadline_;
};

}  // namespace dmaready
