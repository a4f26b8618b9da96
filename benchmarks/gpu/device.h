#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "benchmarks/gpu/placement.h"
#include "core/base/descriptor.h"
#include "core/model/problem.h"
#include "core/protocol/job.h"

namespace dmaready {

// An allocation and the call that frees it. It must not outlive its Device.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

struct DmaBuf {
  Descriptor descriptor;
  std::uint64_t offset = 0;  // of the exported range within the dma-buf
};

// The memory of one GPU, or of the host standing in its place. Calls block until their work is complete,
// and may come from any thread that has called attach_thread().
class Device {
 public:
  virtual ~Device() = default;

  virtual Attempt<> attach_thread() = 0;

  // Page-aligned. The CPU must not touch it.
  virtual Attempt<Memory> allocate(std::size_t bytes) = 0;
  // Page-aligned host memory that the device can copy at full speed.
  virtual Attempt<Memory> allocate_pinned(std::size_t bytes) = 0;

  virtual Attempt<> upload(std::byte* to, std::span<const std::byte> from) = 0;
  virtual Attempt<> download(std::span<std::byte> to, const std::byte* from) = 0;

  virtual Attempt<DmaBuf> export_dmabuf(std::byte* memory, std::size_t bytes) = 0;

  // Where this process's allocations on the device are now; nothing if the driver does not tell.
  virtual std::optional<Placement> get_placement() const { return std::nullopt; }
  // True only for a GPU that is known to have no memory but the host's.
  virtual bool is_integrated() const { return false; }
};

// Loads the vendor's runtime, finds the GPU by its PCI address, and does the slow part of a first copy.
Attempt<std::unique_ptr<Device>> open_gpu(const GpuTarget& gpu);

std::unique_ptr<Device> open_host();

}  // namespace dmaready
