#pragma once

#include "probes/topology/rail_state.h"

namespace dmaready {

// The memory after this pass: what is here, and what was here and is still wanted.
NodeMemory update_node_memory(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                              const NodeMemory& memory, const MissingDevices& losses,
                              const RailStates& states);

}  // namespace dmaready
