#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "benchmarks/rdma/gpu_buffer.h"

namespace dmaready {

// One end of a transfer, on a GPU or in host memory.
struct Buffer {
  Device& device;
  const Region& region;
  // Host memory that a GPU's contents pass through, which the NIC cannot reach. Empty for host memory.
  std::span<std::byte> staging;
};

// Owns what a Buffer refers to. It must not outlive the port or the GPU.
class TestBuffer {
 public:
  using StepListener = std::function<void(std::string_view what, bool gpu_only)>;

  static Attempt<TestBuffer> allocate_on_host(const OpenPort& port, std::size_t bytes, RegionAccess access);
  // It is overwritten before it is registered, so the NIC can never reach what another process left there.
  static Attempt<TestBuffer> allocate_on_gpu(Device& gpu, const OpenPort& port, RdmaMode mode,
                                             std::size_t bytes, RegionAccess access,
                                             const StepListener& step);

  RdmaMode get_mode() const { return mode_; }
  const Region& get_region() const { return memory_.get_region(); }
  Buffer get_view() const { return {device_, get_region(), {staging_.get(), staging_ ? bytes_ : 0}}; }

  // Adds whether GPU memory is still in VRAM. Call it as traffic ends, before the GPU is used again.
  void record_residence(Observation& seen, const HostRoot& root, const OpenPort& port) const;

 private:
  TestBuffer(Device& device, RdmaMode mode, std::size_t bytes, GpuBuffer memory)
      : device_(device), mode_(mode), bytes_(bytes), memory_(std::move(memory)) {}

  std::unique_ptr<Device> host_;
  Device& device_;
  RdmaMode mode_;
  std::size_t bytes_;
  Memory staging_;
  GpuBuffer memory_;
};

// Appends to the problem's message, or else to the note.
void add_remark(Observation& seen, const std::string& remark);

}  // namespace dmaready
