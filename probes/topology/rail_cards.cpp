#include "probes/topology/rail_cards.h"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace dmaready {
namespace {

using Kinds = std::map<CardKind, CardList>;

template <class Test>
bool has_matching_port(const Card& card, const Test& test) {
  return std::ranges::any_of(card.ports, test);
}

bool is_remembered(const Card* card) {
  return has_matching_port(*card, [](const CardPort& port) { return port.remembered != nullptr; });
}

bool is_available(const Card& card) {
  return has_matching_port(card, [](const CardPort& port) { return !port.excluded && !port.bonded; });
}

double get_max_link_capacity(const CardList& cards) {
  double widest = 0;
  for (const Card* card : cards) widest = std::max(widest, card->bytes_per_second);
  return widest;
}

bool has_card_on_switch(const Gpu& gpu, const CardList& cards) {
  return std::ranges::any_of(cards, [&](const Card* card) { return shares_a_switch(gpu, *card); });
}

// While the rails' RDMA driver is not loaded, only their make and place tell them from plain Ethernet cards.
bool are_likely_rails(const CardList& cards, const GpuList& gpus, const CardList& working) {
  constexpr double kRailClassLink = 25e9;  // 16 GT/s x16, which no one buys for plain Ethernet
  const double width = get_max_link_capacity(cards);
  const bool is_wide = width > get_max_link_capacity(working) ||
                       (width == get_max_link_capacity(working) && width >= kRailClassLink);
  if (working.empty() || !is_rdma_vendor(cards[0]->pci->vendor_id) || !is_wide) return false;
  const bool are_many = cards.size() >= 2 && 2 * cards.size() >= gpus.size();
  return (get_max_link_capacity(working) > 0 && (are_many || width > get_max_link_capacity(working))) ||
         std::ranges::any_of(gpus, [&](const Gpu* gpu) { return has_card_on_switch(*gpu, cards); });
}

// A front-end card is no rail however near it is. Older rails beside one new storage NIC outnumber it.
bool are_far_narrower(const CardList& cards, const GpuList& gpus, double widest) {
  constexpr double kQuarterShare = 0.26;
  const double width = get_max_link_capacity(cards);
  const bool one_for_each = cards.size() >= std::max<std::size_t>(2, gpus.size());
  return width > 0 && width < kQuarterShare * widest && !one_for_each &&
         static_cast<double>(cards.size()) * width < widest && std::ranges::none_of(cards, is_remembered);
}

Kinds find_usable_kinds(const Hardware& hardware, const GpuList& gpus) {
  Kinds kinds;
  CardList working;
  for (const Card& card : hardware.cards) {
    if (card.is_share || !is_available(card)) continue;
    kinds[card.kind].push_back(&card);
    if (card.has_rdma() && card.pci != nullptr) working.push_back(&card);
  }
  std::erase_if(kinds, [&](const auto& entry) {
    const CardList& cards = entry.second;
    return std::ranges::none_of(cards, &Card::has_rdma) && std::ranges::none_of(cards, is_remembered) &&
           !are_likely_rails(cards, gpus, working);
  });
  double widest = 0;
  for (const auto& [kind, cards] : kinds) widest = std::max(widest, get_max_link_capacity(cards));
  std::erase_if(kinds, [&](const auto& entry) { return are_far_narrower(entry.second, gpus, widest); });
  return kinds;
}

// The kind that gives the GPUs the most PCIe bandwidth, counting one nearest card for each. The ports' state
// decides only where nothing else does.
const CardList& find_main_kind(const Hardware& hardware, const GpuList& gpus, const Kinds& kinds) {
  CardList all;
  for (const auto& [kind, cards] : kinds) all.append_range(cards);
  std::map<CardKind, int> nearest_to;
  for (const Gpu* gpu : gpus) {
    std::set<CardKind> near;
    for (const Card* card : find_nearest_cards(hardware, *gpu, all)) near.insert(card->kind);
    for (const CardKind& kind : near) ++nearest_to[kind];
  }
  const auto merit = [&](const auto& entry) {
    const auto& [kind, cards] = entry;
    const double width = get_max_link_capacity(cards) > 0 ? get_max_link_capacity(cards)
                                                          : std::max(get_max_link_capacity(all), 1.0);
    const auto up = std::ranges::count_if(
        cards, [](const Card* card) { return has_matching_port(*card, &CardPort::is_active); });
    return std::tuple(static_cast<double>(match_cards(hardware, gpus, cards, all).size()) * width,
                      std::ranges::any_of(cards, is_remembered), std::ranges::any_of(cards, &Card::has_rdma),
                      !kind.roce, nearest_to[kind], 2 * up > std::ssize(cards), get_best_rate(cards));
  };
  return std::ranges::max_element(kinds, {}, merit)->second;
}

// Cards of another kind serve the GPUs on their switches if they are as good, as a newer replacement is, or
// if the server is built of two kinds.
CardList find_other_rails(const Hardware& hardware, const GpuList& gpus, const CardList& main,
                          const CardList& other) {
  GpuList needy = gpus;
  for (const Match& match : match_cards(hardware, gpus, main, main)) {
    if (shares_a_switch(*match.gpu, *match.card)) std::erase(needy, match.gpu);
  }
  const std::size_t served = gpus.size() - needy.size();
  const bool main_is_the_rule = is_three_quarters(served, gpus.size());
  std::erase_if(needy, [&](const Gpu* gpu) {
    return !has_card_on_switch(*gpu, other) || (!main_is_the_rule && has_card_on_switch(*gpu, main));
  });
  CardList near;
  for (const Match& match : match_cards(hardware, needy, other, other)) near.push_back(match.card);
  if (near.empty()) return near;

  const bool alike = other[0]->kind.roce == main[0]->kind.roce && other[0]->kind.ports == main[0]->kind.ports;
  const bool as_good = alike && get_max_link_capacity(near) >= get_max_link_capacity(main) &&
                       get_best_rate(near) >= get_best_rate(main);
  const bool second_kind = !main_is_the_rule && near.size() == needy.size() && 2 * near.size() >= served &&
                           std::ranges::any_of(other, &Card::has_rdma) &&
                           (near.size() >= 2 || (alike && 2 * get_best_rate(near) >= get_best_rate(main)));
  return as_good || second_kind || std::ranges::all_of(near, is_remembered) ? near : CardList();
}

// How many names a pattern such as bnxt_re[0-3] spells out.
std::size_t count_pattern_names(const std::string& pattern) {
  constexpr std::string_view kCharacters = "0123456789abcdefghijklmnopqrstuvwxyz";
  constexpr std::size_t kUnboundedCount = 1000;
  if (pattern.find_first_of("*?") != std::string::npos) return kUnboundedCount;
  std::size_t names = 1;
  for (auto at = pattern.find('['); at != std::string::npos; at = pattern.find('[', at + 1)) {
    const std::string set = pattern.substr(at, pattern.find(']', at) - at + 1);
    const std::size_t choices = std::ranges::count_if(
        kCharacters, [&](char one) { return matches_port(set, {}, std::string(1, one)); });
    names = std::min(names * choices, kUnboundedCount);
  }
  return names;
}

}  // namespace

double get_best_rate(const CardList& cards) {
  double best = 0;
  for (const Card* card : cards) {
    for (const CardPort& port : card->ports) best = std::max(best, port.get_best_rate());
  }
  return best;
}

CardList find_rail_cards(const Hardware& hardware, const GpuList& gpus) {
  const Kinds kinds = find_usable_kinds(hardware, gpus);
  if (kinds.empty()) return {};
  const CardList& main = find_main_kind(hardware, gpus, kinds);
  CardList cards = main;
  for (const auto& [kind, other] : kinds) {
    if (&other != &main) cards.append_range(find_other_rails(hardware, gpus, main, other));
  }
  std::ranges::sort(cards);
  return cards;
}

bool has_wildcard(const std::string& pattern) { return pattern.find_first_of("*?[") != std::string::npos; }

bool has_open_pattern(const Hardware& hardware, const ScanOptions& options) {
  return std::ranges::any_of(options.rails, [&](const std::string& pattern) {
    const std::size_t found = std::ranges::count_if(hardware.list_ports(), [&](const CardPort* port) {
      return matches_port(pattern, port->get_display_port(), port->get_interface_name());
    });
    return has_wildcard(pattern) && found < count_pattern_names(pattern);
  });
}

CardList find_declared_cards(const Hardware& hardware, const GpuList& gpus, const ScanOptions& options) {
  CardList cards;
  for (const Card& card : hardware.cards) {
    if (has_matching_port(
            card, [](const CardPort& port) { return port.declared && !port.excluded && !port.bonded; }))
      cards.push_back(&card);
  }
  if (!has_open_pattern(hardware, options)) return cards;

  // A card with no RDMA device has no name to match, so an open pattern takes it where it is a GPU's own.
  CardList all = cards;
  for (const Card& card : hardware.cards) {
    const bool nameless =
        !has_matching_port(card, [](const CardPort& port) { return !port.id.name.empty() || port.declared; });
    if (nameless && is_available(card) && std::ranges::contains(cards, card.kind, &Card::kind))
      all.push_back(&card);
  }
  for (const Match& match : match_cards(hardware, gpus, all, all)) {
    if (!std::ranges::contains(cards, match.card)) cards.push_back(match.card);
  }
  std::ranges::sort(cards);
  return cards;
}

}  // namespace dmaready
