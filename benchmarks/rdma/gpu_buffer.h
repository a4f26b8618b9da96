#pragma once

#include <cstddef>
#include <utility>

#include "benchmarks/rdma/verbs/region.h"

namespace dmaready {

// GPU memory for a NIC, with the evidence of where the driver keeps it.
class GpuBuffer {
 public:
  static Attempt<GpuBuffer> allocate(Device& gpu, std::size_t bytes);

  Attempt<> register_with(const OpenPort& port, RdmaMode mode, RegionAccess access);

  std::byte* get_start() const { return memory_.get(); }
  const Region& get_region() const { return region_; }

  // Takes a new sample. Some NICs move a buffer when they register it and some when they first use it, and a
  // copy can bring it back: so ask before the GPU is used again.
  Residence get_residence() const;

 private:
  GpuBuffer(Device& gpu, std::size_t bytes) : gpu_(gpu), bytes_(bytes) {}

  Device& gpu_;
  std::size_t bytes_;
  Memory memory_;
  Region region_;
  PlacementHistory history_;
};

}  // namespace dmaready
