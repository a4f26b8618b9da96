#include "probes/topology/siblings.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "probes/pci/pci.h"

namespace dmaready {
namespace {

bool is_on_one_switch(const Match& match) { return shares_a_switch(*match.gpu, *match.card); }

// A switch, or else a NUMA node.
using SlotPosition = std::pair<std::optional<PciAddress>, int>;

struct SlotDevices {
  std::size_t gpus = 0;
  CardList cards;
};

std::map<SlotPosition, SlotDevices> group_by_slot_position(const GpuList& gpus, const Matches& matches,
                                                           const CardList& cards) {
  std::size_t depth = std::numeric_limits<std::size_t>::max();
  for (const Match& match : matches)
    depth = std::min(depth, get_shared_bridges(match.gpu->pci, *match.card->pci));
  const auto place_of = [depth](const PciDevice& device) -> SlotPosition {
    if (depth == 0) return {std::nullopt, device.numa_node};
    return {device.bridges.size() > depth ? std::optional(device.bridges[depth - 1]) : std::nullopt, 0};
  };
  std::map<SlotPosition, SlotDevices> places;
  for (const Gpu* gpu : gpus) ++places[place_of(gpu->pci)].gpus;
  for (const Card* card : cards) places[place_of(*card->pci)].cards.push_back(card);
  if (depth > 0) places.erase(SlotPosition{});
  return places;
}

}  // namespace

void drop_placeholders(Matches& matches, const GpuList& gpus) {
  if (!is_three_quarters(std::ranges::count_if(matches, is_on_one_switch), gpus.size())) return;
  std::size_t usual_depth = std::numeric_limits<std::size_t>::max();
  for (const Match& match : matches) {
    if (is_on_one_switch(match)) usual_depth = std::min(usual_depth, match.gpu->pci.bridges.size());
  }
  std::erase_if(matches, [&](const Match& match) {
    return !is_on_one_switch(match) && match.gpu->pci.bridges.size() >= usual_depth;
  });
}

GpuList find_gpus_without_their_card(const Hardware& hardware, const GpuList& gpus, const Matches& matches,
                                     const CardList& cards) {
  if (!is_three_quarters(matches.size(), gpus.size())) return {};
  GpuList without = gpus;
  for (const Match& match : matches) std::erase(without, match.gpu);
  // Three cards for each four GPUs, all over the server, is a way to build one.
  const auto is_shared = [&](const Match& match) {
    return std::ranges::any_of(without, [&](const Gpu* gpu) {
      return compute_cost_between(hardware, *gpu, *match.card) <=
                 compute_cost_between(hardware, *match.gpu, *match.card) &&
             std::ranges::contains(find_nearest_cards(hardware, *gpu, cards), match.card);
    });
  };
  return 4 * matches.size() == 3 * gpus.size() && std::ranges::all_of(matches, is_shared) ? GpuList()
                                                                                          : without;
}

CardList find_cards_without_their_gpu(const GpuList& gpus, const Matches& matches, const CardList& cards) {
  if (matches.empty() || std::ranges::contains(cards, nullptr, &Card::pci)) return {};
  const auto places = group_by_slot_position(gpus, matches, cards);
  const SlotDevices& usual = std::ranges::max_element(places, {}, [](const auto& place) {
                               return std::pair(place.second.gpus, -std::ssize(place.second.cards));
                             })->second;
  if (usual.cards.size() < usual.gpus) return {};

  CardList idle;
  std::size_t whole = gpus.size();
  for (const auto& [place, here] : places) {
    if (here.cards.size() != usual.cards.size() || here.gpus == usual.gpus) continue;
    whole += usual.gpus - here.gpus;
    const auto card = std::ranges::find_if(
        here.cards, [&](const Card* one) { return !std::ranges::contains(matches, one, &Match::card); });
    idle.push_back(card != here.cards.end() ? *card : here.cards.back());
  }
  // A storage NIC may have a switch to itself too, so the number of GPUs must look wrong as well.
  const std::size_t likely = gpus.size() % 2 == 1 ? gpus.size() + 1 : std::bit_ceil(gpus.size());
  return likely > gpus.size() && whole >= likely && is_three_quarters(gpus.size(), likely) ? idle
                                                                                           : CardList();
}

}  // namespace dmaready
