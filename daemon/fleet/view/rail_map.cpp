#include "daemon/fleet/view/rail_map.h"

#include <algorithm>

#include "core/base/median.h"

namespace dmaready::fleet {
namespace {

// A pass that stands under a job is the usual thing.
RailState find_worst_rail(const RailMap& map, const Node& node) {
  RailState worst = RailState::held;
  for (std::size_t rail = 0; rail < node.rails.size(); ++rail) {
    if (const RailResult* result = map.get_result(node, rail)) worst = std::min(worst, result->state);
  }
  return worst;
}

RailMap draw_map(const Fleet& fleet, bool of_fabric) {
  RailMap map{of_fabric, of_fabric ? "Fabric, GB/s with a peer in the slower direction"
                                   : "Rails, GB/s between GPU and NIC in the slower direction"};
  std::multimap<std::pair<NodeState, RailState>, const Node*> ordered;
  std::vector<std::vector<double>> rates;
  for (const Node& node : fleet.nodes) {
    if (of_fabric && map.get_result(node, 0) == nullptr) continue;
    const RailState worst = find_worst_rail(map, node);
    ordered.emplace(std::pair(node.state, worst), &node);
    if (node.state != NodeState::ready || worst != RailState::held) ++map.notable;
    rates.resize(std::max(rates.size(), node.rails.size()));
    for (std::size_t rail = 0; rail < node.rails.size(); ++rail) {
      const RailResult* result = map.get_result(node, rail);
      if (!result->figures.empty()) rates[rail].push_back(result->gigabytes_per_second);
    }
  }
  for (const auto& [rank, node] : ordered) map.rows.push_back(node);
  for (const auto& of_rail : rates)
    map.medians.push_back(of_rail.empty() ? "" : format_rate(compute_median(of_rail)));
  return map;
}

}  // namespace

const RailResult* RailMap::get_result(const Node& node, std::size_t rail) const {
  if (rail >= node.rails.size()) return nullptr;
  const Rail& own = node.rails[rail];
  return !of_fabric ? &own.loopback : own.fabric ? &*own.fabric : nullptr;
}

MapCell RailMap::get_cell(const Node& node, std::size_t rail) const {
  const RailResult* own = get_result(node, rail);
  if (own == nullptr) return {};
  const std::string rate = format_rate(own->gigabytes_per_second);
  switch (own->state) {
    case RailState::fail:
      return {"FAIL", ' ', Severity::bad};
    case RailState::slow:
      return {rate, '<', Severity::doubtful};
    case RailState::warn:
      return {rate, '!', Severity::doubtful};
    case RailState::untested:
      return {"?"};
    case RailState::busy:
      return {"busy"};
    case RailState::held:
      return {rate, '*'};
    case RailState::pass:
      break;
  }
  // Green would claim more than is known of a node that a sweep could not test.
  return {rate, ' ', node.state == NodeState::untested ? Severity::plain : Severity::good};
}

std::vector<RailMap> make_maps(const Fleet& fleet) {
  std::vector<RailMap> maps = {draw_map(fleet, false), draw_map(fleet, true)};
  std::erase_if(maps, [](const RailMap& map) { return map.medians.empty(); });
  return maps;
}

}  // namespace dmaready::fleet
