#include "benchmarks/rdma/peer/perftest_records.h"

#include <algorithm>
#include <format>
#include <vector>

#include "core/base/join.h"
#include "core/base/text.h"

namespace dmaready {

std::string encode(const PerftestKey& key) {
  std::string record = std::format("{:04x}:{:04x}:{:06x}:{:06x}:{:08x}:{:016x}:", key.lid, key.reads_served,
                                   key.queue_pair, key.first_packet, key.region.key, key.region.address);
  // Then comes the number of a shared receive queue.
  record += key.gid ? join_strings(*key.gid, ":", "{:02x}") + ":00000000:" : "00000000";
  return record + '\0';
}

Result<PerftestKey> decode_perftest_key(std::string_view record) {
  const bool long_form = record.size() == PerftestKey::kLongBytes;
  std::vector<std::size_t> widths = {4, 4, 6, 6, 8, 16};
  widths.resize(widths.size() + (long_form ? GidBytes().size() : 0), 2);
  const auto refusal = [&] {
    return make_error("'{}' is no key", sanitize_text(replace_invalid_utf8(record.substr(0, 40))));
  };
  if (!long_form && record.size() != PerftestKey::kShortBytes) return refusal();

  std::vector<std::uint64_t> fields;
  std::size_t start = 0;
  for (const std::size_t width : widths) {
    const auto field = parse_number<std::uint64_t>(record.substr(start, width), 16);
    if (!field || record[start + width] != ':') return refusal();
    fields.push_back(*field);
    start += width + 1;
  }
  const auto narrow = [&](std::size_t index) { return static_cast<std::uint32_t>(fields[index]); };
  PerftestKey key{static_cast<std::uint16_t>(fields[0]),
                  static_cast<int>(fields[1]),
                  narrow(2),
                  narrow(3),
                  {fields[5], narrow(4)}};
  if (long_form) std::copy(fields.begin() + 6, fields.end(), key.gid.emplace().begin());
  return key;
}

std::string encode_perftest_mtu(ibv_mtu mtu) { return std::to_string(mtu) + '\0'; }

Result<ibv_mtu> decode_perftest_mtu(std::string_view record) {
  const int mtu = record.size() == 2 ? record[0] - '0' : 0;
  if (mtu < IBV_MTU_256 || mtu > IBV_MTU_4096) return make_error("its MTU is not one of 256 to 4096");
  return static_cast<ibv_mtu>(mtu);
}

std::string to_big_endian(std::uint64_t number, std::size_t bytes) {
  std::string record(bytes, '\0');
  for (std::size_t index = bytes; index-- > 0; number >>= 8) record[index] = static_cast<char>(number & 0xff);
  return record;
}

std::uint64_t from_big_endian(std::string_view record) {
  std::uint64_t number = 0;
  for (const unsigned char byte : record) number = number << 8 | byte;
  return number;
}

}  // namespace dmaready
