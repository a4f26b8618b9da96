// The copy engines.

#include <format>

#include "tests/rigs/kfd/engines.h"

namespace kfd {

bool step_sdma(Queue& queue) {
  enum Operation : std::uint32_t { kNop = 0, kCopy = 1, kFence = 5, kTrap = 6, kPoll = 8, kAtomic = 10 };
  constexpr std::uint32_t kLinear = 0, kEqual = 3, kAdd64 = 47, kCountMask = (1 << 30) - 1;
  if (queue.position >= std::atomic_ref(*queue.doorbell)) return false;
  const std::byte* const packet = queue.ring + queue.position % queue.ring_bytes;
  const auto word = [&](std::size_t index) { return field<std::uint32_t>(packet, index * 4); };
  const auto pair = [&](std::size_t index) { return field<std::uint64_t>(packet, index * 4); };
  const std::uint32_t header = word(0);
  const std::uint32_t operation = header & 0xff;
  std::uint64_t words = 0;
  if (operation == kNop) {
    words = 1 + (header >> 16 & 0x3fff);
  } else if (operation == kCopy && (header >> 8 & 0xff) == kLinear) {
    copy(queue, pair(5), pair(3), (word(1) & kCountMask) + 1);
    words = 7;
  } else if (operation == kFence) {
    cell<std::uint32_t>(queue, pair(1)) = word(3);
    words = 4;
  } else if (operation == kTrap) {
    process().raise_event(word(1) & 0xfffffff);
    words = 2;
  } else if (operation == kPoll && header >> 31 == 0) {
    words = 6;  // on a register: this flushes the host data path, which needs nothing here
  } else if (operation == kPoll && (header >> 28 & 7) == kEqual) {
    if ((cell<std::uint32_t>(queue, pair(1)) & word(4)) != word(3)) return false;
    words = 6;
  } else if (operation == kAtomic && header >> 25 == kAdd64) {
    cell<std::uint64_t>(queue, pair(1)) += pair(3);
    words = 8;
  } else {
    die(std::format("unknown SDMA header {:#x}", header));
  }
  queue.position += words * 4;
  std::atomic_ref(*queue.read_pointer).store(queue.position);
  return true;
}

}  // namespace kfd
