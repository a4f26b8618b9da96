#include <sys/mman.h>

#include <cstring>
#include <expected>
#include <format>

#include "benchmarks/gpu/device.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

class HostDevice final : public Device {
 public:
  Attempt<> attach_thread() override { return {}; }

  Attempt<Memory> allocate(std::size_t bytes) override {
    void* const start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
      const auto error =
          make_system_error(std::format("allocating {} of host memory", format_bytes(bytes))).error();
      return std::unexpected(Problem{Status::unknown, Reason::memlock_low, error.message,
                                     "Use smaller buffers, or raise this process's memory limit."});
    }
    // Huge pages fault in faster, and spare the NIC's translation cache.
    ::madvise(start, bytes, MADV_HUGEPAGE);
    return Memory(static_cast<std::byte*>(start), [bytes](std::byte* memory) { ::munmap(memory, bytes); });
  }

  Attempt<Memory> allocate_pinned(std::size_t bytes) override { return allocate(bytes); }

  Attempt<> upload(std::byte* to, std::span<const std::byte> from) override {
    std::memcpy(to, from.data(), from.size());
    return {};
  }

  Attempt<> download(std::span<std::byte> to, const std::byte* from) override {
    std::memcpy(to.data(), from, to.size());
    return {};
  }

  Attempt<DmaBuf> export_dmabuf(std::byte* /*memory*/, std::size_t /*bytes*/) override {
    return std::unexpected(
        Problem{Status::unsupported, Reason::dmabuf_export_failed, "host memory is not a dma-buf"});
  }
};

}  // namespace

std::unique_ptr<Device> open_host() { return std::make_unique<HostDevice>(); }

}  // namespace dmaready
