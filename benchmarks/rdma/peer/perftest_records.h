#pragma once

// The records that ib_write_bw and ib_read_bw exchange over TCP, as of the version that calls itself 6.06.
// Later ones fall back to it.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "benchmarks/rdma/verbs/region.h"
#include "core/base/result.h"

namespace dmaready {

// One queue pair and its memory.
struct PerftestKey {
  static constexpr std::size_t kShortBytes = 59;
  static constexpr std::size_t kLongBytes = 108;

  std::uint16_t lid = 0;
  int reads_served = 0;
  std::uint32_t queue_pair = 0;
  std::uint32_t first_packet = 0;
  RemoteRegion region;
  std::optional<GidBytes> gid;  // in the long form
};
std::string encode(const PerftestKey& key);
Result<PerftestKey> decode_perftest_key(std::string_view record);

std::string encode_perftest_mtu(ibv_mtu mtu);
Result<ibv_mtu> decode_perftest_mtu(std::string_view record);

std::string to_big_endian(std::uint64_t number, std::size_t bytes);
std::uint64_t from_big_endian(std::string_view record);

}  // namespace dmaready
