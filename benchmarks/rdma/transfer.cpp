#include "benchmarks/rdma/transfer.h"

#include <algorithm>
#include <format>

#include "core/base/result.h"

namespace dmaready {
namespace {

// dma-buf exports come in whole pages, which are this large on some AArch64 kernels.
constexpr std::size_t kMaxPageBytes = 64 << 10;

// Where the processor reads and writes a buffer's contents.
std::span<std::byte> get_host_view(const Buffer& buffer, std::size_t bytes) {
  return {buffer.staging.empty() ? buffer.region.start : buffer.staging.data(), bytes};
}

Attempt<> upload_if_staged(const Buffer& buffer, std::size_t bytes) {
  if (buffer.staging.empty()) return {};
  return buffer.device.upload(buffer.region.start, get_host_view(buffer, bytes));
}

std::optional<std::string> find_damage_in_slots(const Pattern& pattern, std::span<const std::byte> bytes,
                                                const SlotLayout& layout) {
  for (std::size_t lane = 0; lane < layout.get_lanes(); ++lane) {
    for (std::size_t slot = 0; slot <= layout.compute_slots_in_lap(); ++slot) {
      const std::size_t offset = layout.get_offset(lane, slot);
      if (const auto damage =
              pattern.find_mismatch(bytes.subspan(offset, layout.get_message_bytes()), offset))
        return std::format("in {} {}",
                           slot == layout.compute_slots_in_lap() ? "the last message" : "a message", *damage);
    }
  }
  return std::nullopt;
}

}  // namespace

std::size_t compute_buffer_bytes(const RdmaJob& job) {
  std::size_t bytes = kMinBufferBytes;
  for (const auto size : job.sizes) bytes = std::max(bytes, SlotLayout(size, job.queue_pairs).get_bytes());
  return (bytes + kMaxPageBytes - 1) / kMaxPageBytes * kMaxPageBytes;
}

Attempt<> Transfer::prepare() const {
  if (source != nullptr) {
    pattern.fill(get_host_view(*source, bytes));
    DMAREADY_TRY(upload_if_staged(*source, bytes));
  }
  if (destination == nullptr) return {};
  // Staging keeps the poison, so a download that does nothing cannot pass either.
  pattern.poison(get_host_view(*destination, bytes));
  return upload_if_staged(*destination, bytes);
}

Attempt<std::optional<std::string>> Transfer::find_mismatch(const std::optional<SlotLayout>& layout) const {
  if (destination == nullptr) return std::nullopt;
  const auto arrived = get_host_view(*destination, bytes);
  if (!destination->staging.empty())
    DMAREADY_TRY(destination->device.download(arrived, destination->region.start));
  const auto found =
      layout ? find_damage_in_slots(pattern, arrived, *layout) : pattern.find_mismatch(arrived);
  return found ? std::optional("the NIC reported success, but " + *found) : std::nullopt;
}

void describe_transfer(RdmaDetails& figures, const RdmaJob& job, const SlotLayout& layout,
                       const OpenPort& port, const ibv_ah_attr& address, ibv_mtu mtu) {
  figures.message_bytes = layout.get_message_bytes();
  figures.verified_bytes =
      layout.get_lanes() * (layout.compute_slots_in_lap() + 1) * layout.get_message_bytes();
  figures.queue_pairs = job.queue_pairs;
  figures.depth = job.depth;
  figures.mtu_bytes = convert_mtu_to_bytes(mtu);
  if (port.key.value != 0) figures.pkey = port.key.value;
  if (address.is_global == 0) return;
  figures.gid_index = address.grh.sgid_index;
  figures.traffic_class = address.grh.traffic_class;
}

}  // namespace dmaready
