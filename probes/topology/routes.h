#pragma once

#include <optional>
#include <vector>

#include "probes/pci/pci_path.h"
#include "probes/topology/hardware.h"

namespace dmaready {

// A GPU and one of its ways to the network. It points into the hardware.
struct Route {
  const Gpu* gpu = nullptr;
  const CardPort* rail = nullptr;  // none if the GPU has no rail, or if its card has gone
  std::optional<Pair> pair;        // a rail that has gone keeps its pair
  std::optional<Problem> problem;
  PciPath gpu_path;
  PciPath card_path;

  const Nic* get_nic() const { return rail != nullptr ? rail->nic : nullptr; }
  // Null for a software device too.
  const PciDevice* get_card() const { return get_nic() != nullptr ? rail->pci : nullptr; }

  Subject make_gpu_subject() const { return {.gpu = gpu->pci.address}; }
  Subject make_pair_subject() const {
    return {.gpu = gpu->pci.address, .port = pair ? std::optional(pair->port) : std::nullopt};
  }
};

struct Topology {
  std::vector<Route> routes;  // at least one for each GPU that is not excluded, in order of GPU and port
  std::vector<FailedPrecondition> failed_preconditions;
  NodeMemory memory;  // without its counters and ports
};

Topology find_topology(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                       const NodeMemory& memory, Uptime now);

}  // namespace dmaready
