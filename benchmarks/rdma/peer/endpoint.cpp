#include "benchmarks/rdma/peer/endpoint.h"

#include <algorithm>
#include <bit>
#include <expected>
#include <format>
#include <tuple>

#include "probes/nic/subnets.h"

namespace dmaready {
namespace {

// As perftest and RCCL ask.
constexpr std::uint8_t kHopsBetweenNodes = 255;

int compute_shared_prefix_bits(const GidBytes& one, const GidBytes& other) {
  const auto [here, there] = std::ranges::mismatch(one, other);
  const int whole = 8 * static_cast<int>(here - one.begin());
  return here == one.end() ? whole : whole + std::countl_zero(static_cast<std::uint8_t>(*here ^ *there));
}

std::string describe_address_type(const Endpoint& end) {
  if (end.gids.empty()) return "no GID";
  const PortGid& best = end.gids.front();
  const bool v2 = best.rank > compute_gid_rank(best.bytes, false, true);
  return std::format("{} ({})", format_gid(best.bytes),
                     !end.roce ? "InfiniBand"
                     : v2      ? "RoCE v2"
                               : "RoCE v1");
}

}  // namespace

Endpoint make_endpoint(const OpenPort& port) {
  const ibv_ah_attr& own = port.addresses.front();
  return {port.roce,      own.is_global != 0,        own.dlid, port.gids, port.mtu,
          port.key.value, port.device.max_qp_rd_atom};
}

Attempt<PeerRoute> find_route_between(const Endpoint& own, const Endpoint& other, const RdmaJob& job) {
  PeerRoute route{.address = {.dlid = other.lid, .port_num = static_cast<std::uint8_t>(job.port)},
                  .mtu = std::min(own.mtu, other.mtu),
                  .here = std::format("LID {}", own.lid),
                  .there = std::format("LID {}", other.lid)};
  if (!own.roce && !other.roce && !own.global && !other.global) return route;

  const bool leads = job.end == RdmaEnd::leader;
  const Endpoint& leader = leads ? own : other;
  const Endpoint& follower = leads ? other : own;
  std::tuple<int, int> best{};
  for (const PortGid& first : leader.gids) {
    for (const PortGid& second : follower.gids) {
      const std::tuple merit(first.rank, compute_shared_prefix_bits(first.bytes, second.bytes));
      if (own.roce != other.roce || first.rank != second.rank || merit <= best) continue;
      best = merit;
      const auto [here, there] = leads ? std::tie(first, second) : std::tie(second, first);
      route.address.is_global = 1;
      route.address.grh = {
          .dgid = std::bit_cast<ibv_gid>(there.bytes),
          .sgid_index = static_cast<std::uint8_t>(here.index),
          .hop_limit = kHopsBetweenNodes,
          .traffic_class = static_cast<std::uint8_t>(job.addressing.traffic_class.value_or(0))};
      route.here = format_gid(here.bytes);
      route.there = format_gid(there.bytes);
    }
  }
  if (route.address.is_global != 0) return route;
  return std::unexpected(
      Problem{Status::fail, Reason::no_route,
              std::format("the ends have no kind of address in common: one has {}, and the other {}",
                          describe_address_type(leader), describe_address_type(follower))});
}

std::optional<Problem> find_path_problem(const JoinFailure& failed, const PeerRoute& route,
                                         const HostRoot& root, const RdmaJob& job) {
  if (failed.error != ETIMEDOUT && failed.error != ENETUNREACH && failed.error != EHOSTUNREACH)
    return std::nullopt;
  // With no IPv4 route the kernel asks for the address on the link, and so times out too.
  const auto interface = root.read_value(std::format("/sys/class/infiniband/{}/ports/{}/gid_attrs/ndevs/{}",
                                                     job.nic, job.port, route.address.grh.sgid_index));
  if (failed.error != ETIMEDOUT ||
      lacks_route(root, interface.value_or(""), std::bit_cast<GidBytes>(route.address.grh.dgid))) {
    return Problem{Status::fail, Reason::no_route,
                   std::format("{} has no route to {}: {}", route.here, route.there, failed.problem.message)};
  }
  return Problem{Status::fail, Reason::no_answer,
                 std::format("{} asked for the MAC address of {} or of its gateway, and got no answer: {}",
                             route.here, route.there, failed.problem.message)};
}

}  // namespace dmaready
