#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/base/clock.h"

namespace dmaready {

// A directory and the device number that it has now. Two are one volume if either matches: directories can
// share a device, and a reboot can renumber it.
struct VolumeId {
  std::string directory;
  std::uint64_t device = 0;  // 0 if unknown

  bool operator==(const VolumeId&) const = default;
};

// What scheduled tests wrote in the last 24 hours.
struct WriteLedger {
  struct Entry {
    VolumeId volume;
    Timestamp at;  // of the latest write in it
    std::uint64_t bytes = 0;
  };
  std::vector<Entry> entries;

  void charge(const VolumeId& volume, std::uint64_t bytes, Timestamp now);
  std::uint64_t get_remaining_bytes(const VolumeId& volume, std::uint64_t budget, Timestamp now);
};

void to_json(nlohmann::json& out, const WriteLedger& ledger);
// Skips what it cannot read.
void from_json(const nlohmann::json& in, WriteLedger& ledger);

}  // namespace dmaready
