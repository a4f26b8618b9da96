#include "probes/nic/subnets.h"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <format>
#include <vector>

#include "core/base/join.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr std::size_t kIpv4Offset = 12;

bool holds_ipv4(const GidBytes& gid) { return compute_gid_rank(gid, false, true) == 3; }

struct Ipv4Route {
  std::string interface;
  std::uint32_t network = 0;  // these are in network byte order
  std::uint32_t gateway = 0;
  std::uint32_t mask = 0;
};

// Those of the main table that cover the address; nothing if it cannot be read.
std::optional<std::vector<Ipv4Route>> find_ipv4_routes_to(const HostRoot& root, const GidBytes& gid) {
  const auto table = root.read("/proc/net/route");
  if (!table) return std::nullopt;
  std::uint32_t address = 0;
  std::memcpy(&address, &gid[kIpv4Offset], sizeof address);
  std::vector<Ipv4Route> routes;
  for (const std::string_view line : split(*table, '\n')) {
    const auto fields = split(line, '\t');
    if (fields.size() < 8) continue;
    const auto hex = [&](std::size_t field) { return parse_number<std::uint32_t>(fields[field], 16); };
    if (hex(1) && hex(2) && hex(7) && (address & *hex(7)) == *hex(1))
      routes.push_back({std::string(fields[0]), *hex(1), *hex(2), *hex(7)});
  }
  return routes;
}

std::string find_ipv4_subnet(const HostRoot& root, GidBytes gid) {
  Ipv4Route narrowest;
  for (const Ipv4Route& route : find_ipv4_routes_to(root, gid).value_or(std::vector<Ipv4Route>())) {
    if (route.gateway == 0 && std::popcount(route.mask) > std::popcount(narrowest.mask)) narrowest = route;
  }
  if (narrowest.mask == 0) return {};
  std::memcpy(&gid[kIpv4Offset], &narrowest.network, sizeof narrowest.network);
  return std::format("{}/{}", format_gid(gid), std::popcount(narrowest.mask));
}

std::string find_ipv6_subnet(const HostRoot& root, GidBytes gid) {
  const std::string addresses = root.read("/proc/net/if_inet6").value_or("");
  const std::string requested = join_strings(gid, "", "{:02x}");
  for (const std::string_view line : split(addresses, '\n')) {
    const auto fields = split(line, ' ');
    const auto length =
        fields.size() > 2 && fields[0] == requested ? parse_number<unsigned>(fields[2], 16) : std::nullopt;
    if (!length) continue;
    for (unsigned bit = *length; bit < 8 * gid.size(); ++bit) gid[bit / 8] &= ~(0x80U >> bit % 8);
    return std::format("{}/{}", format_gid(gid), *length);
  }
  return {};
}

}  // namespace

std::string get_subnet(const HostRoot& root, const GidBytes& gid) {
  if (holds_ipv4(gid)) return find_ipv4_subnet(root, gid);
  return compute_gid_rank(gid, false, true) == 2 ? find_ipv6_subnet(root, gid) : "";
}

bool lacks_route(const HostRoot& root, const std::string& interface, const GidBytes& gid) {
  const auto routes = holds_ipv4(gid) && !interface.empty() ? find_ipv4_routes_to(root, gid) : std::nullopt;
  if (!routes || std::ranges::contains(*routes, interface, &Ipv4Route::interface)) return false;
  // Routing by source keeps its routes in numbered tables.
  const auto tables = root.read("/proc/net/fib_trie");
  return tables && !tables->contains("Id ");
}

std::string format_gid(const GidBytes& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = holds_ipv4(gid);
  ::inet_ntop(ipv4 ? AF_INET : AF_INET6, &gid[ipv4 ? kIpv4Offset : 0], text.data(), text.size());
  return text.data();
}

}  // namespace dmaready
