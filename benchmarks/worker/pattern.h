#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace dmaready {

// A stream of bytes that depends on a seed and on position, so that stale, shifted and missing data all
// show. `position` is where a span starts in the stream; any length and position will do.
class Pattern {
 public:
  static Pattern generate_random();
  explicit Pattern(std::uint64_t seed) : seed_(seed) {}
  std::uint64_t get_seed() const { return seed_; }

  void fill(std::span<std::byte> bytes, std::uint64_t position = 0) const;

  // Makes every byte differ from the stream's.
  void poison(std::span<std::byte> bytes, std::uint64_t position = 0) const;

  // Describes the damage, telling untouched poison from wrong data; nothing if the bytes match.
  std::optional<std::string> find_mismatch(std::span<const std::byte> bytes,
                                           std::uint64_t position = 0) const;

 private:
  std::uint64_t seed_;
};

}  // namespace dmaready
