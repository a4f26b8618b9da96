#pragma once

#include <vector>

#include "probes/topology/missing_devices.h"

namespace dmaready {

// Those that concern a GPU or the whole node, rather than a rail. `of_rails` are the others.
std::vector<FailedPrecondition> find_node_failed_preconditions(
    const Hardware& hardware, const ScanOptions& options, const NodeMemory& memory,
    const MissingDevices& losses, const std::vector<FailedPrecondition>& of_rails);

}  // namespace dmaready
