#include "probes/topology/layout.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "probes/topology/rail_cards.h"
#include "probes/topology/siblings.h"

namespace dmaready {
namespace {

using PortList = std::vector<const CardPort*>;

// The most that over half of the counts reach, and at least one.
std::size_t find_majority_count(std::vector<std::size_t> counts) {
  std::ranges::sort(counts, std::greater());
  return counts.empty() ? 1 : std::max<std::size_t>(1, counts[counts.size() / 2]);
}

// A rail that was never level with the others may have been standing in for one that was down.
bool is_established(const CardPort& port) { return port.remembered != nullptr && port.remembered->was_level; }

bool has_established_rail(const Card& card) { return std::ranges::any_of(card.ports, is_established); }

class LayoutFinder {
 public:
  LayoutFinder(const Hardware& hardware, const ScanOptions& options)
      : hardware_(hardware), declared_(!options.rails.empty()), open_(has_open_pattern(hardware, options)) {
    for (const Gpu& gpu : hardware.gpus) gpus_.push_back(&gpu);
    cards_ = declared_ ? find_declared_cards(hardware, gpus_, options) : find_rail_cards(hardware, gpus_);
    for (const Gpu* gpu : gpus_) {
      const CardList nearest = find_nearest_cards(hardware, *gpu, cards_);
      for (const Card* card : nearest) {
        top_rates_[card] = std::max(top_rates_[card], get_best_rate(nearest));
        top_widths_[card] = std::max(
            top_widths_[card], std::ranges::max(nearest, {}, &Card::bytes_per_second)->bytes_per_second);
      }
    }
    // A faster storage NIC does not put the rails beside it on another network.
    usual_rate_ = find_majority_rate();
    for (auto& [card, rate] : top_rates_) {
      if (usual_rate_ > 0) rate = std::min(rate, usual_rate_);
      if (has_established_rail(*card)) rate = std::min(rate, get_best_rate({card}));
    }
  }

  Layout find() {
    if (gpus_.empty() || cards_.empty()) return {};
    Matches own = declared_ ? assign_cards(cards_, cards_.size()) : choose_cards();
    if (declared_) assign_remaining_cards(own);
    if (open_) find_gaps_among_declared();
    share_cards(own);
    choose_ports(own);
    return std::move(layout_);
  }

 private:
  // Zero if no rate is that of over half of the fastest cards that the GPUs could have.
  double find_majority_rate() const {
    CardList fastest_first = cards_;
    std::ranges::sort(fastest_first, {},
                      [](const Card* card) { return std::pair(-get_best_rate({card}), card); });
    std::vector<double> rates;
    for (const Match& match : assign_cards(fastest_first, 1)) rates.push_back(get_best_rate({match.card}));
    for (const double rate : rates) {
      if (2 * std::ranges::count(rates, rate) > std::ssize(rates)) return rate;
    }
    return 0;
  }

  bool is_unusual(double rate) const { return usual_rate_ > 0 && rate != usual_rate_; }

  // It has never been up, and the GPUs beside it have done without it.
  bool is_uncabled_spare(const Card& card) const {
    const auto has_worked = [](const CardPort& port) {
      return port.is_active() || port.in_pod || port.remembered != nullptr;
    };
    if (std::ranges::any_of(card.ports, has_worked)) return false;
    return std::ranges::all_of(gpus_, [&](const Gpu* gpu) {
      const auto served_it = [&](const CardPort& port) {
        return port.remembered != nullptr && port.remembered->gpus.contains(gpu->pci.address);
      };
      const CardList nearest = find_nearest_cards(hardware_, *gpu, cards_);
      return !std::ranges::contains(nearest, &card) || std::ranges::any_of(nearest, [&](const Card* one) {
        return std::ranges::any_of(one->ports, served_it);
      });
    });
  }

  // A wildcard matches only what is here, so the siblings must show what is not. A GPU whose own card the
  // patterns leave out lacks nothing.
  void find_gaps_among_declared() {
    choose_cards();
    CardList like;
    for (const Card& card : hardware_.cards) {
      if (!card.is_share && std::ranges::contains(cards_, card.kind, &Card::kind)) like.push_back(&card);
    }
    const bool are_on_switches = std::ranges::any_of(
        assign_cards(cards_, 1), [](const Match& match) { return shares_a_switch(*match.gpu, *match.card); });
    std::erase_if(layout_.short_of_rails, [&](const Gpu* gpu) {
      return std::ranges::any_of(find_nearest_cards(hardware_, *gpu, like), [&](const Card* card) {
        return !std::ranges::contains(cards_, card) && (shares_a_switch(*gpu, *card) || !are_on_switches);
      });
    });
  }

  // Up, now or earlier, and not so much slower than its neighbours that it must be on another network.
  bool is_in_use(const Card& card, const CardPort& port) const {
    if (port.excluded || port.bonded || (!port.is_active() && !port.in_pod && port.remembered == nullptr))
      return false;
    return port.get_best_rate() == 0 || !top_rates_.contains(&card) ||
           2 * port.get_best_rate() > top_rates_.at(&card);
  }

  std::size_t count_ports_in_use(const Card& card) const {
    return std::ranges::count_if(card.ports, [&](const CardPort& port) { return is_in_use(card, port); });
  }

  // One card to each GPU in turn.
  Matches assign_cards(CardList offered, std::size_t rounds) const {
    Matches dealt;
    for (std::size_t round = 0; round < rounds; ++round) {
      const Matches matches = match_cards(hardware_, gpus_, offered, cards_);
      if (matches.empty()) break;
      for (const Match& match : matches) std::erase(offered, match.card);
      dealt.append_range(matches);
    }
    return dealt;
  }

  std::size_t count_cards_per_gpu() const {
    if (cards_[0]->pci == nullptr) return 1;
    CardList in_use = cards_;
    std::erase_if(in_use, [&](const Card* card) {
      return count_ports_in_use(*card) == 0 ||
             (top_widths_.contains(card) && card->bytes_per_second < top_widths_.at(card));
    });
    const Matches dealt = assign_cards(in_use, in_use.size());
    std::vector<std::size_t> counts;
    counts.reserve(gpus_.size());
    for (const Gpu* gpu : gpus_) counts.push_back(std::ranges::count(dealt, gpu, &Match::gpu));
    return find_majority_count(counts);
  }

  Matches choose_cards() {
    CardList best_first = cards_;
    std::ranges::sort(best_first, {}, [&](const Card* card) {
      const bool is_new =
          std::ranges::count(card->ports, nullptr, &CardPort::remembered) == std::ssize(card->ports);
      return std::tuple(count_ports_in_use(*card) == 0, !has_established_rail(*card), -card->bytes_per_second,
                        is_unusual(get_best_rate({card})), -get_best_rate({card}), is_new, card);
    });
    const std::size_t each = count_cards_per_gpu();
    if (each == 1) std::erase_if(best_first, [&](const Card* card) { return is_uncabled_spare(*card); });
    Matches first =
        each == 1 ? sort_matches(gpus_, assign_cards(best_first, 1)) : assign_cards(best_first, 1);
    drop_placeholders(first, gpus_);
    layout_.short_of_rails = find_gpus_without_their_card(hardware_, gpus_, first, cards_);

    Matches dealt = each == 1 ? first : assign_cards(best_first, each);
    std::erase_if(dealt,
                  [&](const Match& match) { return !std::ranges::contains(first, match.gpu, &Match::gpu); });
    GpuList fewer;
    for (const Match& match : first) {
      if (std::ranges::count(dealt, match.gpu, &Match::gpu) < static_cast<std::ptrdiff_t>(each))
        fewer.push_back(match.gpu);
    }
    if (is_three_quarters(first.size() - fewer.size(), gpus_.size()))
      layout_.short_of_rails.append_range(fewer);
    layout_.without_gpu = find_cards_without_their_gpu(gpus_, dealt, cards_);
    GpuList seats;
    for (const Match& match : dealt) seats.push_back(match.gpu);
    return each == 1 ? dealt : sort_matches(seats, dealt);
  }

  // Which card a GPU gets must not change with the ports' state.
  Matches sort_matches(const GpuList& seats, const Matches& dealt) const {
    CardList chosen;
    for (const Match& match : dealt) chosen.push_back(match.card);
    std::ranges::sort(chosen);
    return match_cards(hardware_, seats, chosen, cards_, true);
  }

  void assign_remaining_cards(Matches& own) const {
    for (const Card* card : cards_) {
      if (std::ranges::contains(own, card, &Match::card)) continue;
      const Gpu* gpu = std::ranges::min(gpus_, {}, [&](const Gpu* one) {
        return std::pair(compute_cost_between(hardware_, *one, *card),
                         std::ranges::count(own, one, &Match::gpu));
      });
      own.push_back({gpu, card});
    }
  }

  void share_cards(Matches& own) const {
    CardList chosen;
    for (const Match& match : own) chosen.push_back(match.card);
    std::ranges::sort(chosen);
    for (const Gpu* gpu : gpus_) {
      if (chosen.empty() || std::ranges::contains(own, gpu, &Match::gpu)) continue;
      const Card* card =
          std::ranges::min(find_nearest_cards(hardware_, *gpu, chosen), {},
                           [&](const Card* one) { return std::ranges::count(own, one, &Match::card); });
      own.push_back({gpu, card});
    }
  }

  PortList get_rails(const Card& card, const CardList& like_cards) const {
    PortList ports;
    for (const CardPort& port : card.ports) {
      if (!port.excluded && !port.bonded) ports.push_back(&port);
    }
    if (declared_ && std::ranges::any_of(ports, &CardPort::declared)) {
      std::erase_if(ports, [](const CardPort* port) { return !port->declared; });
      return ports;
    }
    std::vector<std::size_t> counts;
    std::map<std::ptrdiff_t, int> uses_of_place;
    for (const Card* like : like_cards) {
      counts.push_back(count_ports_in_use(*like));
      for (const CardPort& port : like->ports)
        uses_of_place[&port - like->ports.data()] += is_in_use(*like, port) ? 1 : 0;
    }
    std::ranges::sort(ports, {}, [&](const CardPort* port) {
      return std::tuple(!is_in_use(card, *port), !is_established(*port), is_unusual(port->get_best_rate()),
                        -port->get_best_rate(), port->remembered == nullptr,
                        -uses_of_place[port - card.ports.data()], port);
    });
    // An excluded port takes its place among the rails with it, so that no uncabled one is called on.
    const std::size_t requested = find_majority_count(counts);
    const std::size_t excluded = std::ranges::count_if(card.ports, &CardPort::excluded);
    const std::size_t count = std::max({std::size_t{1}, std::min(requested, count_ports_in_use(card)),
                                        requested - std::min(requested, excluded)});
    ports.resize(std::min(ports.size(), count));
    std::ranges::sort(ports);
    return ports;
  }

  // A card's rails are spread over its GPUs, so that every one of each is in a pair.
  void choose_ports(const Matches& own) {
    std::map<const Card*, GpuList> users;
    for (const Match& match : own) users[match.card].push_back(match.gpu);
    std::map<CardKind, CardList> kinds;
    for (const auto& [card, gpus] : users) kinds[card->kind].push_back(card);
    for (auto& [card, gpus] : users) {
      std::ranges::sort(gpus);
      const PortList ports = get_rails(*card, kinds[card->kind]);
      for (std::size_t index = 0; index < std::max(gpus.size(), ports.size()); ++index)
        layout_.rails.push_back({gpus[index % gpus.size()], ports[index % ports.size()]});
    }
  }

  const Hardware& hardware_;
  bool declared_;
  bool open_;  // --rails could match more ports than are here
  double usual_rate_ = 0;
  GpuList gpus_;
  CardList cards_;
  // Of the cards that are as near to a GPU as this one.
  std::map<const Card*, double> top_rates_;
  std::map<const Card*, double> top_widths_;
  Layout layout_;
};

}  // namespace

Layout find_layout(const Hardware& hardware, const ScanOptions& options) {
  return LayoutFinder(hardware, options).find();
}

}  // namespace dmaready
