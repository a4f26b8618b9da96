#include "benchmarks/rdma/verbs/addressing.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <expected>
#include <format>
#include <functional>

namespace dmaready {
namespace {

// An address handle holds the index in one byte.
constexpr int kAddressableGids = 256;
// Each try can take a second, and the many VLANs of a port mostly share one fate.
constexpr int kGidsOfOneRank = 2;
constexpr std::uint8_t kHopLimit = 64;

}  // namespace

// Tables have holes, so an empty entry does not end the search.
std::vector<PortGid> find_usable_gids(const QueriedPort& port, const RdmaAddressing& requested) {
  const bool ethernet = port.link.link_layer == IBV_LINK_LAYER_ETHERNET;
  const int end =
      std::min(requested.gid_index ? *requested.gid_index + 1 : port.link.gid_tbl_len, kAddressableGids);
  std::vector<PortGid> gids;
  for (int index = requested.gid_index.value_or(0); index < end; ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(port.context, port.number, index, &entry, 0) != 0) continue;
    const auto bytes = std::bit_cast<GidBytes>(entry.gid);
    const int rank = compute_gid_rank(bytes, entry.gid_type == IBV_GID_TYPE_ROCE_V2, ethernet);
    if (rank > 0 && std::ranges::count(gids, rank, &PortGid::rank) < kGidsOfOneRank)
      gids.push_back({bytes, index, rank});
  }
  std::ranges::stable_sort(gids, std::greater(), &PortGid::rank);
  return gids;
}

Attempt<std::vector<ibv_ah_attr>> find_loopback_addresses(const QueriedPort& port,
                                                          const std::vector<PortGid>& gids,
                                                          const RdmaAddressing& requested) {
  ibv_ah_attr address{.dlid = port.link.lid, .port_num = port.number};
  const bool needs_gid =
      port.link.link_layer == IBV_LINK_LAYER_ETHERNET || (port.link.flags & IBV_QPF_GRH_REQUIRED) != 0;
  // The class travels in the same header as the GIDs.
  if (!needs_gid && !requested.gid_index && !requested.traffic_class) return std::vector{address};

  std::vector<ibv_ah_attr> addresses;
  address.is_global = 1;
  for (const PortGid& gid : gids) {
    address.grh = {.dgid = std::bit_cast<ibv_gid>(gid.bytes),
                   .sgid_index = static_cast<std::uint8_t>(gid.index),
                   .hop_limit = kHopLimit,
                   .traffic_class = static_cast<std::uint8_t>(requested.traffic_class.value_or(0))};
    addresses.push_back(address);
  }
  if (!addresses.empty()) return addresses;
  if (requested.gid_index) {
    return std::unexpected(
        Problem{Status::fail, Reason::no_usable_gid,
                std::format("port {} has no GID at index {}", port.number, *requested.gid_index),
                "Leave out --gid-index, and the best one is chosen."});
  }
  return std::unexpected(Problem{Status::fail, Reason::no_usable_gid,
                                 std::format("the GID table of port {} is empty", port.number)});
}

Attempt<PartitionKey> choose_partition_key(const QueriedPort& port, const RdmaAddressing& requested) {
  const auto key =
      find_best_partition_key(port.link.pkey_tbl_len, requested.pkey, [&port](int index) -> std::uint16_t {
        __be16 entry = 0;
        return ibv_query_pkey(port.context, port.number, index, &entry) == 0 ? be16toh(entry) : 0;
      });
  if (key || !requested.pkey) return key.value_or(PartitionKey{});
  return std::unexpected(
      Problem{Status::fail, Reason::queue_pair_failed,
              std::format("port {} has no P_Key {:#06x}", port.number, *requested.pkey),
              "Have the subnet manager add the port to that partition, or leave out --pkey."});
}

}  // namespace dmaready
