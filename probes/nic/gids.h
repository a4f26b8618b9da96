// Which entry of a port's GID table to use. The probes and the worker must agree on it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace dmaready {

using GidBytes = std::array<std::uint8_t, 16>;

// Higher is better, and 0 is an empty entry. Between equals, take the lowest index.
// On Ethernet: RoCE v2 before v1, and within each, IPv4, then global IPv6, then link-local.
[[nodiscard]] constexpr int compute_gid_rank(const GidBytes& gid, bool roce_v2, bool ethernet) {
  constexpr GidBytes kEmpty{};
  constexpr GidBytes kBarePrefix{0xfe, 0x80};  // How InfiniBand shows an unassigned entry.
  if (gid == kEmpty || gid == kBarePrefix) return 0;
  if (!ethernet) return 1;

  constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const int version = roce_v2 ? 3 : 0;
  if (std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), gid.begin())) return version + 3;
  const bool link_local = gid[0] == 0xfe && (gid[1] & 0xc0U) == 0x80;
  return version + (link_local ? 1 : 2);
}

}  // namespace dmaready
