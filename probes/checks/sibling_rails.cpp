#include <algorithm>
#include <format>

#include "probes/checks/checks.h"

namespace dmaready {
namespace {

using Routes = std::vector<const Route*>;

// The smallest interface MTU with room for RoCE's largest packet and its headers.
constexpr int kFullRoceMtu = 4200;

// Unless all agree, reports each rail's value, the usual one and the highest. The usual one is that which the
// most rails have; of several, the highest. Rails that do not tell are left out.
template <class Value, class Read, class Report>
void compare_rails(const Routes& routes, const Read& read, const Report& report) {
  std::map<const CardPort*, std::optional<Value>> values;
  std::map<Value, int> holders;
  for (const Route* route : routes) {
    if (values.contains(route->rail)) continue;
    if (const auto& value = values[route->rail] = read(*route->rail)) ++holders[*value];
  }
  if (holders.size() < 2) return;
  const Value usual = std::ranges::max_element(holders, {}, [](const auto& held) {
                        return std::pair(held.second, held.first);
                      })->first;
  for (const Route* route : routes) {
    if (const auto& value = values[route->rail]; value)
      report(*route, *value, usual, holders.rbegin()->first);
  }
}

void compare_kind(const Routes& routes, Findings& found) {
  const auto warn = [&](const Route& route, Reason reason, const std::string& evidence) {
    found.push_back(make_finding(route.make_pair_subject(), Status::warn, reason,
                                 std::format("{} {}", route.get_nic()->name, evidence)));
  };
  compare_rails<int>(
      routes, [](const CardPort& rail) { return rail.port->mtu; },
      [&](const Route& route, int mtu, int usual, int highest) {
        // An MTU that shortens RoCE's packets is wrong even where most rails have it.
        const int proper =
            mtu < kFullRoceMtu && usual < kFullRoceMtu && highest >= kFullRoceMtu ? highest : usual;
        if (mtu < proper)
          warn(route, Reason::mtu_smaller,
               std::format("has an MTU of {} on {}; its like rails have {}", mtu,
                           route.rail->get_interface_name(), proper));
      });
  compare_rails<bool>(
      routes,
      [](const CardPort& rail) {
        return rail.port->roce && rail.link.gids && !rail.link.gids->empty()
                   ? std::optional(has_routable_gid(rail.link))
                   : std::nullopt;
      },
      [&](const Route& route, bool routable, bool usual, bool /*highest*/) {
        if (usual && !routable)
          warn(route, Reason::no_routable_address,
               "has only link-local GIDs; its like rails have routable ones");
      });
  compare_rails<std::string>(
      routes,
      [](const CardPort& rail) {
        const auto firmware = rail.nic->versions.find("firmware");
        return firmware != rail.nic->versions.end() ? std::optional(firmware->second) : std::nullopt;
      },
      [&](const Route& route, const std::string& firmware, const std::string& usual,
          const std::string& /*highest*/) {
        if (firmware == usual) return;
        warn(route, Reason::firmware_differs,
             std::format("has firmware {}; its like rails have {}", firmware, usual));
      });
}

}  // namespace

Findings check_like_rails(const Readings& host) {
  Findings found;
  if (host.hardware.booting) return found;
  std::map<CardKind, Routes> kinds;
  for (const Route& route : host.routes) {
    if (route.get_nic() != nullptr && !route.problem)
      kinds[host.hardware.get_card(*route.rail).kind].push_back(&route);
  }
  for (const auto& [kind, routes] : kinds) compare_kind(routes, found);
  return found;
}

}  // namespace dmaready
