#pragma once

// A ping that needs no IP: a management datagram (MAD), which the target's kernel answers.

#include <cstdint>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "core/protocol/rdma_job.h"
#include "daemon/transfers/fabric/inquiry/peer_sample.h"
#include "daemon/transfers/rdma/rail_match.h"

namespace dmaready {

struct MadSource {
  std::string device;  // such as "/dev/infiniband/umad0"
  std::uint8_t gid_index = 0;
  std::uint8_t traffic_class = 0;
  std::uint16_t pkey_index = 0;
};

// Has the kernel load ib_umad if it has not, and returns when that is done.
void request_mad_driver();

// Nothing unless the kernel's ib_umad is loaded.
std::optional<MadSource> find_mad_source(const HostRoot& root, const NicPort& port,
                                         const RailAddress& address, const RdmaAddressing& wanted);

// The addresses of those that answer. Takes about a second at most.
std::set<std::string> ping_by_mad(const MadSource& from, const std::vector<PingTarget>& targets,
                                  const std::stop_token& stop);

}  // namespace dmaready
