#pragma once

#include <optional>

#include "core/model/problem.h"
#include "probes/host/host_root.h"
#include "probes/pci/pci_path.h"

namespace dmaready {

// The PCIe links from a GPU up to its root port. An idle GPU sleeps or slows its link, so they can be judged
// only while a test has it awake and loaded.
class GpuLinks {
 public:
  GpuLinks(const HostRoot& root, PciAddress gpu);

  // Call as traffic ends. A link's best reading counts, since a GPU can be late to speed it up.
  void sample();

  // The most that the GPU's own link could carry. A slow slot does not lower it.
  std::optional<double> get_own_bytes_per_second() const { return best_.get_own_bytes_per_second(); }

  // A warning about the slowest link that ran below what both its ends can do, under traffic of this rate.
  std::optional<Problem> find_link_bottleneck(double bytes_per_second) const;

 private:
  bool is_bottleneck(const LinkState& link, double bytes_per_second) const;

  const HostRoot& root_;
  std::optional<PciDevice> gpu_;
  PciPath best_;
};

}  // namespace dmaready
