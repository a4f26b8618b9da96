#pragma once

#include "core/model/inventory.h"
#include "probes/pci/pci_path.h"

namespace dmaready {

// Any GPU with any port, with its distance and what it should carry at the port's present rate.
Pair make_gpu_nic_pair(const HostRoot& root, const Gpu& gpu, const Nic& nic, const Port& port);

// A pair should carry its port's proper rate, as far as the GPU and the card could in the best of slots.
void set_bandwidths(Pair& pair, double proper_rate, double present_rate, const PciPath& gpu,
                    const PciPath& card);

}  // namespace dmaready
