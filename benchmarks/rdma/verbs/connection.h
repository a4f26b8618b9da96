#pragma once

#include <cstdint>
#include <expected>
#include <vector>

#include "benchmarks/rdma/verbs/region.h"

namespace dmaready {

// Reliable-connection queue pairs. In a loopback each is joined to a silent partner on the same port.
struct Connection {
  Verbs<ibv_cq> completions;
  std::vector<Verbs<ibv_qp>> senders;
  std::vector<Verbs<ibv_qp>> partners;
};

// Queue pair and packet numbers have this many bits.
inline constexpr std::uint32_t kMaxPacketNumber = (1 << 24) - 1;

// From one queue pair to another.
struct QueuePairPath {
  ibv_ah_attr address;
  ibv_mtu mtu;
  std::uint32_t other_number;
  int reads_served;  // by the other at once
  std::uint32_t first_packet = 0;
  std::uint32_t other_first_packet = 0;
  std::uint8_t ack_timeout = 14;  // perftest's: 67 ms, and each step doubles it
};

struct JoinFailure {
  Problem problem;
  int error;
};

// With no queue pairs yet.
Attempt<Connection> open_connection(const OpenPort& port, int most_in_flight);
Attempt<Verbs<ibv_qp>> create_queue_pair(const OpenPort& port, const Connection& connection, int depth,
                                         RegionAccess access);
// On RoCE it waits up to a second for the next hop's MAC address. If that fails, it can be tried again.
std::expected<void, JoinFailure> join_queue_pair(const OpenPort& port, ibv_qp* pair,
                                                 const QueuePairPath& path);

Attempt<Connection> connect_loopback(const OpenPort& port, const ibv_ah_attr& address, int queue_pairs,
                                     int depth);

}  // namespace dmaready
