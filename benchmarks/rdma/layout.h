#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace dmaready {

// Where messages lie, the same in the source and the destination. Each queue pair has a lane of slots that
// its messages go round, and one more slot that only its last message uses: repeats overwrite each other,
// so without it a path that died after the first message would still verify.
class SlotLayout {
 public:
  static constexpr std::size_t kCacheLine = 64;

  SlotLayout(std::size_t message_bytes, std::size_t lanes)
      : message_bytes_(message_bytes),
        lanes_(lanes),
        stride_((message_bytes + kCacheLine - 1) / kCacheLine * kCacheLine),
        slots_(std::max<std::size_t>(1, kLap / stride_)) {}

  std::size_t get_message_bytes() const { return message_bytes_; }
  std::size_t get_lanes() const { return lanes_; }
  // Also the number of the last message's slot.
  std::size_t compute_slots_in_lap() const { return slots_; }
  std::size_t get_offset(std::size_t lane, std::size_t slot) const {
    return (lane * (slots_ + 1) + slot) * stride_;
  }
  std::size_t get_bytes() const { return get_offset(lanes_, 0); }

 private:
  // Small messages spread over a page, as perftest's do; writes to one cache line would queue up.
  static constexpr std::size_t kLap = 4096;

  std::size_t message_bytes_;
  std::size_t lanes_;
  std::size_t stride_;
  std::size_t slots_;
};

}  // namespace dmaready
