#include "benchmarks/worker/pattern.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <random>

namespace dmaready {
namespace {

// Two words: the width that every x86-64 and AArch64 processor has, and enough to outrun memory.
using Lanes [[gnu::vector_size(16)]] = std::uint64_t;

constexpr std::size_t kWord = sizeof(std::uint64_t);
constexpr std::size_t kLine = 4 * sizeof(Lanes);
// Odd, so no word of a stream ever repeats.
constexpr std::uint64_t kStride = 0x9e3779b97f4a7c15;

// Without this the low bytes of the words would repeat at short distances.
template <class Word>
Word mix_counter(Word counter) {
  return counter ^ (counter >> 32);
}

std::byte get_stream_byte(std::uint64_t seed, std::uint64_t position) {
  const std::uint64_t word = mix_counter(seed + position / kWord * kStride);
  std::array<std::byte, kWord> bytes{};
  std::memcpy(bytes.data(), &word, kWord);
  return bytes[position % kWord];
}

// Calls visit(offset, value) over `size` bytes of the stream: with Lanes where it can, else with single
// bytes.
template <class Visit>
void walk_stream(std::uint64_t seed, std::uint64_t position, std::size_t size, Visit visit) {
  std::size_t offset = 0;
  for (; offset < size && (position + offset) % kWord != 0; ++offset) {
    visit(offset, get_stream_byte(seed, position + offset));
  }
  const std::uint64_t first = seed + (position + offset) / kWord * kStride;
  for (Lanes counter = {first, first + kStride}; size - offset >= kLine; counter += 8 * kStride) {
#pragma GCC unroll 4
    for (std::uint64_t step = 0; step < 4; ++step, offset += sizeof(Lanes)) {
      visit(offset, mix_counter(counter + 2 * step * kStride));
    }
  }
  for (; offset < size; ++offset) visit(offset, get_stream_byte(seed, position + offset));
}

bool matches_stream(std::uint64_t seed, std::uint64_t position, std::span<const std::byte> bytes) {
  Lanes difference{};
  walk_stream(seed, position, bytes.size(), [&]<class Value>(std::size_t offset, Value expected) {
    Value found{};
    std::memcpy(&found, bytes.data() + offset, sizeof found);
    if constexpr (sizeof(Value) == 1) {
      difference |= std::to_integer<std::uint64_t>(found ^ expected);
    } else {
      difference |= found ^ expected;
    }
  });
  return (difference[0] | difference[1]) == 0;
}

}  // namespace

Pattern Pattern::generate_random() {
  std::random_device entropy;
  return Pattern(std::uniform_int_distribution<std::uint64_t>()(entropy));
}

void Pattern::fill(std::span<std::byte> bytes, std::uint64_t position) const {
  walk_stream(seed_, position, bytes.size(), [to = bytes.data()](std::size_t offset, auto value) {
    std::memcpy(to + offset, &value, sizeof value);
  });
}

void Pattern::poison(std::span<std::byte> bytes, std::uint64_t position) const {
  walk_stream(seed_, position, bytes.size(), [to = bytes.data()](std::size_t offset, auto value) {
    value = ~value;
    std::memcpy(to + offset, &value, sizeof value);
  });
}

std::optional<std::string> Pattern::find_mismatch(std::span<const std::byte> bytes,
                                                  std::uint64_t position) const {
  if (matches_stream(seed_, position, bytes)) return std::nullopt;

  std::size_t wrong = 0;
  std::size_t untouched = 0;
  std::size_t first = bytes.size();
  for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
    const std::byte expected = get_stream_byte(seed_, position + offset);
    if (bytes[offset] == expected) continue;
    first = std::min(first, offset);
    ++wrong;
    if (bytes[offset] == ~expected) ++untouched;
  }
  // Only memory that something is still writing can heal between the two passes.
  if (wrong == 0) return "the data was still changing after the transfer had ended";
  if (untouched == bytes.size()) return std::format("none of {} bytes arrived", bytes.size());
  if (untouched == wrong) {
    return std::format("{} of {} bytes never arrived, the first at offset {}", wrong, bytes.size(),
                       position + first);
  }
  return std::format("{} of {} bytes are wrong; offset {} holds {:#04x} instead of {:#04x}", wrong,
                     bytes.size(), position + first, std::to_integer<unsigned>(bytes[first]),
                     std::to_integer<unsigned>(get_stream_byte(seed_, position + first)));
}

}  // namespace dmaready
