#pragma once

#include "benchmarks/gpu/device.h"
#include "benchmarks/rdma/verbs/port.h"

namespace dmaready {

// What another end needs to reach a region.
struct RemoteRegion {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

// What may be done to a region, besides sending from it. No atomics: GPU memory can refuse them.
struct RegionAccess {
  bool local_write = false;
  bool remote_write = false;
  bool remote_read = false;

  // For an end that sends, receives or both, when data moves by this operation.
  static RegionAccess get_required_access(RdmaOperation operation, bool sends, bool receives) {
    const bool writes = operation == RdmaOperation::write;
    return {receives, receives && writes, sends && !writes};
  }
  static RegionAccess get_full_access() { return {true, true, true}; }

  unsigned get_remote_flags() const {
    return (remote_write ? IBV_ACCESS_REMOTE_WRITE : 0) | (remote_read ? IBV_ACCESS_REMOTE_READ : 0);
  }
};

// Memory that the NIC may reach. It must not outlive the memory or the port.
struct Region {
  Descriptor dmabuf;
  Verbs<ibv_mr> keys;
  std::byte* start = nullptr;

  // ibv_mr::addr is no use here: for a dma-buf it holds the offset.
  std::uint64_t get_address() const { return reinterpret_cast<std::uintptr_t>(start); }
  RemoteRegion get_remote_region() const { return {get_address(), keys->rkey}; }
};

// A mode that this host simply lacks is unsupported; anything else fails.
Attempt<Region> register_region(const OpenPort& port, Device& device, RdmaMode mode, std::byte* memory,
                                std::size_t bytes, RegionAccess access);

}  // namespace dmaready
