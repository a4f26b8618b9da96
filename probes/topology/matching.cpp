#include "probes/topology/matching.h"

#include <algorithm>
#include <tuple>

#include "probes/pci/pci.h"

namespace dmaready {
namespace {

bool was_paired_before(const Gpu& gpu, const Card& card) {
  return std::ranges::any_of(card.ports, [&](const CardPort& port) {
    return port.remembered != nullptr && port.remembered->gpus.contains(gpu.pci.address);
  });
}

}  // namespace

Cost compute_cost_between(const Hardware& hardware, const Gpu& gpu, const Card& card) {
  if (card.pci == nullptr) return {Distance::unknown, 1};
  const Distance distance = compute_distance_between(gpu.pci, *card.pci);
  if (distance == Distance::same_switch)
    return {distance, -static_cast<int>(get_shared_bridges(gpu.pci, *card.pci))};
  if (distance != Distance::cross_numa) return {distance, 0};
  const std::vector<int>& costs = hardware.numa_costs.at(gpu.pci.numa_node);
  const auto node = static_cast<std::size_t>(card.pci->numa_node);
  return {distance, node < costs.size() ? costs[node] : 0};
}

bool shares_a_switch(const Gpu& gpu, const Card& card) {
  return card.pci != nullptr && get_shared_bridges(gpu.pci, *card.pci) > 0;
}

CardList find_nearest_cards(const Hardware& hardware, const Gpu& gpu, const CardList& cards) {
  CardList nearest;
  Cost lowest;
  for (const Card* card : cards) {
    const Cost cost = compute_cost_between(hardware, gpu, *card);
    if (nearest.empty() || cost < lowest) {
      nearest.clear();
      lowest = cost;
    }
    if (cost == lowest) nearest.push_back(card);
  }
  return nearest;
}

Matches match_cards(const Hardware& hardware, const GpuList& gpus, const CardList& offered,
                    const CardList& all, bool as_before) {
  // The nearest pairs go first, and among those the GPUs with the fewest choices, so that the others spread
  // around them. In a flat virtual machine, the order of addresses is the only hint of what belongs together.
  std::vector<std::tuple<Cost, std::size_t, bool, std::size_t, std::size_t>> options;
  for (std::size_t seat = 0; seat < gpus.size(); ++seat) {
    const CardList nearest = find_nearest_cards(hardware, *gpus[seat], all);
    for (const Card* card : nearest) {
      const auto offer = std::ranges::find(offered, card);
      if (offer == offered.end()) continue;
      options.emplace_back(compute_cost_between(hardware, *gpus[seat], *card), nearest.size(),
                           !(as_before && was_paired_before(*gpus[seat], *card)), seat,
                           offer - offered.begin());
    }
  }
  std::ranges::sort(options);
  std::vector<bool> seated(gpus.size());
  std::vector<bool> taken(offered.size());
  Matches matches;
  for (const auto& [cost, choices, is_new, seat, offer] : options) {
    if (seated[seat] || taken[offer]) continue;
    seated[seat] = true;
    taken[offer] = true;
    matches.push_back({gpus[seat], offered[offer]});
  }
  return matches;
}

}  // namespace dmaready
