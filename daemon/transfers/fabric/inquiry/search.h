#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "daemon/transfers/fabric/messages.h"

namespace dmaready {

// A request to make of one peer.
struct Ask {
  PeerAddress to;
  SessionCriteria wish;
};

// Looks for a peer that grants one wish. It goes in laps of a few peers each, asks for less once a lap holds
// out no hope, and gives up in time.
class PeerSearch {
 public:
  static constexpr std::size_t kLap = 16;

  // Gives the peers of the next lap.
  using Source = std::function<std::vector<PeerAddress>()>;

  // It gives up after `laps` hopeless ones in a row.
  PeerSearch(SessionCriteria wish, RailHealth at_worst, std::size_t laps, Uptime deadline)
      : wish_(wish), at_worst_(at_worst), laps_(laps), deadline_(deadline) {}

  // Nothing once it has given up.
  std::optional<Ask> next(const Source& source, Uptime now);
  // True if that ended a lap.
  bool refused(Refusal why);

 private:
  SessionCriteria wish_;
  RailHealth at_worst_;
  std::size_t laps_;
  Uptime deadline_;
  std::deque<PeerAddress> lap_;
  std::size_t hopeless_laps_ = 0;  // in a row
};

}  // namespace dmaready
