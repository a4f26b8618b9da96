#pragma once

// The words and measurements of the storage test.

#include <cstdint>

#include <nlohmann/json_fwd.hpp>

#include "core/base/clock.h"
#include "core/base/names.h"

namespace dmaready {

// `bounced` is the vendor's storage library going through host memory.
enum class StorageMode { direct, bounced, posix };
DMAREADY_NAMES(StorageMode, "direct", "bounced", "posix")

enum class StorageDirection { read, write, randread, randwrite };
DMAREADY_NAMES(StorageDirection, "read", "write", "randread", "randwrite")

inline bool is_write(StorageDirection direction) {
  return direction == StorageDirection::write || direction == StorageDirection::randwrite;
}

struct StorageDetails {
  std::uint64_t bytes = 0;
  std::uint64_t block_bytes = 0;
  double iops = 0;
  Seconds latency_p50{};
  Seconds latency_p90{};
  Seconds latency_p99{};
  Seconds latency_p999{};

  bool operator==(const StorageDetails&) const = default;
};

void to_json(nlohmann::json& out, const StorageDetails& figures);
void from_json(const nlohmann::json& in, StorageDetails& figures);

}  // namespace dmaready
