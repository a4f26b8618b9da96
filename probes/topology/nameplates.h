#pragma once

#include <vector>

#include "probes/topology/hardware.h"

namespace dmaready {

class HostRoot;

// Gives each device its slot and serial. They are read once a boot, and otherwise come from the memory.
void add_nameplates(const HostRoot& root, const Hardware& hardware, Inventory& inventory, NodeMemory& memory);

// Tells which card it was, in the message of each device that has left the bus.
void name_missing_devices(std::vector<FailedPrecondition>& failed_preconditions, const NodeMemory& memory);

}  // namespace dmaready
