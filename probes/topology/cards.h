#pragma once

#include <vector>

#include "probes/topology/hardware.h"

namespace dmaready {

// Every network card, in order of address, and then the software devices. They point into the arguments.
// A RoCE port in `nics` is given its interface's rate: older kernels show anything over 40 Gb/s as 100.
std::vector<Card> find_cards(const HostRoot& root, std::vector<Nic>& nics,
                             const std::vector<PciDevice>& network, const ScanOptions& options,
                             const NodeMemory& memory);

}  // namespace dmaready
