#include "daemon/transfers/rdma/rail_match.h"

#include <arpa/inet.h>

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <utility>

#include "core/base/json.h"
#include "core/base/text.h"
#include "probes/host/host_root.h"
#include "probes/nic/nics.h"
#include "probes/nic/subnets.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxRailTextLength = 128;

struct RankedGid {
  GidBytes bytes{};
  int index = 0;
  int rank = 0;
};

// The usable ones, best first.
std::vector<RankedGid> find_ranked_gids(const HostRoot& root, const Nic& nic, const Port& port) {
  std::vector<RankedGid> gids;
  for (const auto& [index, text] : read_gids(root, nic, port).value_or(std::map<int, std::string>())) {
    RankedGid gid{.index = index};
    ::inet_pton(AF_INET6, text.c_str(), gid.bytes.data());
    const auto type =
        root.read_value(std::format("{}/gid_attrs/types/{}", get_port_directory(nic, port.number), index));
    gid.rank = compute_gid_rank(gid.bytes, type == "RoCE v2", port.roce);
    if (gid.rank > 0) gids.push_back(gid);
  }
  std::ranges::stable_sort(gids, std::greater(), &RankedGid::rank);
  return gids;
}

std::string find_subnet_of_gid(const HostRoot& root, GidBytes gid, bool roce) {
  if (roce) return get_subnet(root, gid);
  // Every InfiniBand subnet has the default prefix, unless its manager was given another.
  std::fill(gid.begin() + 8, gid.end(), 0);
  return compute_gid_rank(gid, false, false) > 0 ? format_gid(gid) + "/64" : "";
}

RailAddress find_address_of_gid(const HostRoot& root, const Nic& nic, const Port& port,
                                const RankedGid& gid) {
  const std::string directory = get_port_directory(nic, port.number);
  const std::string address = format_gid(gid.bytes);
  if (!port.roce) {
    const auto lid = root.read_number<std::uint16_t>(directory + "/lid", 16).value_or(0);
    return lid == 0 ? RailAddress() : RailAddress{.address = address, .gid_index = gid.index, .lid = lid};
  }
  // A VLAN's GID has an interface of its own.
  const auto interface = root.read_value(std::format("{}/gid_attrs/ndevs/{}", directory, gid.index));
  return interface ? RailAddress{address, *interface, port.mtu.value_or(0), gid.index} : RailAddress();
}

// What a rule knows each rail by. A rail that it cannot tell from the others has no key.
using RailKeys = std::map<std::pair<std::string, std::size_t>, std::size_t>;

RailKeys make_rail_keys(RailRule rule, const std::vector<RailDescription>& rails) {
  std::map<std::string, std::vector<std::size_t>> alike;
  for (std::size_t index = 0; index < rails.size(); ++index) {
    const RailDescription& rail = rails[index];
    const std::string rank = std::to_string(rail.rank);
    const std::string& key = rule == RailRule::id ? rail.id : rule == RailRule::subnet ? rail.subnet : rank;
    if (!key.empty()) alike[key].push_back(index);
  }
  RailKeys keys;
  for (const auto& [key, places] : alike) {
    if (rule == RailRule::subnet && places.size() > 1) continue;
    // A GPU's several rails match in order.
    for (std::size_t turn = 0; turn < places.size(); ++turn) keys[{key, turn}] = places[turn];
  }
  return keys;
}

}  // namespace

void to_json(Json& out, const RailDescription& rail) {
  out = {{"name", rail.name},
         {"id", rail.id},
         {"subnet", rail.subnet},
         {"rank", rail.rank},
         {"roce", rail.roce}};
}

void from_json(const Json& in, RailDescription& rail) {
  const auto text = [&in](const char* key) {
    return sanitize_text(replace_invalid_utf8(in.at(key).get<std::string>().substr(0, kMaxRailTextLength)));
  };
  if (!in.at("rank").is_number_integer()) throw std::invalid_argument("a rank is a whole number");
  rail = {text("name"), text("id"), text("subnet"), in.at("rank").get<int>(), in.at("roce").get<bool>()};
}

DescribedRail describe_port(const HostRoot& root, const Inventory& inventory, const NicPort& port, int rank,
                            std::optional<int> gid_index) {
  DescribedRail rail{
      .port = port,
      .description = {.name = std::format("{}:{}", port.get_label(), port.number), .rank = rank}};
  const Nic* const nic = inventory.find_nic(port.name);
  if (nic == nullptr) return rail;
  const auto found = std::ranges::find(nic->ports, port.number, &Port::number);
  if (found == nic->ports.end()) return rail;
  rail.description.roce = found->roce;
  const auto gids = find_ranked_gids(root, *nic, *found);
  if (!gids.empty()) rail.description.subnet = find_subnet_of_gid(root, gids.front().bytes, found->roce);
  const auto used = gid_index ? std::ranges::find(gids, *gid_index, &RankedGid::index) : gids.begin();
  if (used != gids.end()) rail.address = find_address_of_gid(root, *nic, *found, *used);
  return rail;
}

std::vector<DescribedRail> describe_rails(const HostRoot& root, const HostScan& scan,
                                          std::optional<int> gid_index) {
  std::vector<DescribedRail> rails;
  // A GPU that has gone keeps its rank for as long as its pairs are listed.
  std::set<PciAddress> gpus;
  for (const Gpu& gpu : scan.inventory.gpus) gpus.insert(gpu.pci.address);
  for (const Pair& pair : scan.pairs) gpus.insert(pair.gpu);
  int rank = 0;
  for (const PciAddress gpu : gpus) {
    for (const Pair& pair : scan.pairs) {
      if (pair.gpu == gpu && !std::ranges::contains(rails, pair.port, &DescribedRail::port))
        rails.emplace_back(describe_port(root, scan.inventory, pair.port, rank, gid_index)).pair = pair;
    }
    ++rank;
  }
  if (!rails.empty()) return rails;

  rank = 0;
  for (const Nic& nic : scan.inventory.nics) {
    for (const Port& port : nic.ports) {
      if (port.active)
        rails.push_back(describe_port(root, scan.inventory, nic.get_port(port.number), rank, gid_index));
      ++rank;
    }
  }
  return rails;
}

std::vector<RailMatch> match_rails(const std::vector<RailDescription>& own,
                                   const std::vector<RailDescription>& other) {
  std::vector<RailMatch> matches;
  for (const RailRule rule : get_enum_values<RailRule>()) {
    const RailKeys theirs = make_rail_keys(rule, other);
    for (const auto& [key, here] : make_rail_keys(rule, own)) {
      if (!theirs.contains(key)) continue;
      const std::size_t there = theirs.at(key);
      const bool taken = std::ranges::contains(matches, here, &RailMatch::own) ||
                         std::ranges::contains(matches, there, &RailMatch::other);
      const bool named_apart = rule != RailRule::id && !own[here].id.empty() && !other[there].id.empty();
      if (!taken && !named_apart && own[here].roce == other[there].roce)
        matches.push_back({here, there, rule});
    }
  }
  std::ranges::sort(matches, {}, &RailMatch::own);
  return matches;
}

}  // namespace dmaready
