#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "benchmarks/rdma/verbs/connection.h"

namespace dmaready {

// What one end tells the other of its port.
struct Endpoint {
  bool roce = false;
  bool global = false;  // its packets carry GIDs
  std::uint16_t lid = 0;
  std::vector<PortGid> gids;  // best first
  ibv_mtu mtu = IBV_MTU_1024;
  std::uint16_t pkey = 0;
  int reads_served = 0;
};
Endpoint make_endpoint(const OpenPort& port);

// How this end's packets reach the other's.
struct PeerRoute {
  ibv_ah_attr address;
  ibv_mtu mtu;
  std::string here;  // the two addresses, for people
  std::string there;
};

// Takes the best kind of address that both ends have, and of that kind the two that share the longest prefix.
// The other end finds the same two. Fails with no_route.
Attempt<PeerRoute> find_route_between(const Endpoint& own, const Endpoint& other, const RdmaJob& job);

// The fault of the path that made a queue pair fail to join; nothing if the fault is this end's.
std::optional<Problem> find_path_problem(const JoinFailure& failed, const PeerRoute& route,
                                         const HostRoot& root, const RdmaJob& job);

}  // namespace dmaready
