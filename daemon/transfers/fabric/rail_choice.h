#pragma once

#include <optional>
#include <vector>

#include "daemon/transfers/fabric/messages.h"

namespace dmaready {

// Both are places in this node's list of rails.
struct RailChoice {
  std::size_t place = 0;
  // If only their order matched the two rails: the others that the asker's may really be on.
  std::vector<int> others;
};

// The rail that a peer's request is for, if this node has one.
std::optional<RailChoice> choose_rail(const std::vector<RailDescription>& own, const SessionRequest& request);

}  // namespace dmaready
