// Which entry of a port's P_Key table to use. The daemon and the worker must agree on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace dmaready {

struct PartitionKey {
  static constexpr std::uint16_t kFullMember = 0x8000;

  std::uint16_t index = 0;
  std::uint16_t value = 0;  // 0 if the port shows none

  bool is_limited() const { return value != 0 && (value & kFullMember) == 0; }
};

// The first with full membership, or else the first. `read` gives the entry at an index, or 0.
std::optional<PartitionKey> find_best_partition_key(std::size_t entries,
                                                    std::optional<std::uint16_t> requested, auto read) {
  const auto partition = [](std::uint16_t key) { return key & ~PartitionKey::kFullMember; };
  std::optional<PartitionKey> limited;
  for (std::size_t index = 0; index < entries; ++index) {
    const PartitionKey key{static_cast<std::uint16_t>(index), read(static_cast<int>(index))};
    if (partition(key.value) == 0 || (requested && partition(key.value) != partition(*requested))) continue;
    if (!key.is_limited()) return key;
    if (!limited) limited = key;
  }
  return limited;
}

}  // namespace dmaready
