#pragma once

#include <vector>

#include "probes/topology/matching.h"

namespace dmaready {

struct Rail {
  const Gpu* gpu;
  const CardPort* port;

  Distance get_distance() const {
    return port->pci != nullptr ? compute_distance_between(gpu->pci, *port->pci) : Distance::unknown;
  }
};

// The rails as the hardware that is here shows them. Excluded GPUs have theirs too.
struct Layout {
  std::vector<Rail> rails;
  GpuList
      short_of_rails;  // unlike their siblings; one that has no card of its own is given a share of another's
  CardList without_gpu;
};

Layout find_layout(const Hardware& hardware, const ScanOptions& options);

}  // namespace dmaready
