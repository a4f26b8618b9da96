#pragma once

#include <vector>

#include "daemon/fleet/node.h"
#include "daemon/fleet/read/kubectl.h"

namespace dmaready::fleet {

// One node for each target, in order of name, and no two of one name. With a retest in the plan, the daemons
// that answer are then swept.
std::vector<Node> gather(const std::vector<FleetTarget>& targets, const FetchPlan& plan);

}  // namespace dmaready::fleet
