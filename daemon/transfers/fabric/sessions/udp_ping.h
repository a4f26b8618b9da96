#pragma once

#include <cstdint>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "daemon/transfers/fabric/inquiry/peer_sample.h"
#include "daemon/transfers/rdma/rail_match.h"

namespace dmaready {

// Those of `targets` that a full-sized packet from this rail reaches. It is a UDP datagram to a `port` on
// which nothing listens, so each target's kernel answers and neither end needs a privilege. Takes a second at
// most.
std::set<std::string> ping_by_udp(const RailAddress& from, const std::vector<PingTarget>& targets,
                                  std::uint16_t port, const std::stop_token& stop);

}  // namespace dmaready
