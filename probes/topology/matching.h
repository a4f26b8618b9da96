#pragma once

#include <utility>
#include <vector>

#include "probes/topology/hardware.h"

namespace dmaready {

using GpuList = std::vector<const Gpu*>;
using CardList = std::vector<const Card*>;

// Lower is nearer. Among switches the innermost is nearest, and a software device is farthest of all.
using Cost = std::pair<Distance, int>;
Cost compute_cost_between(const Hardware& hardware, const Gpu& gpu, const Card& card);
bool shares_a_switch(const Gpu& gpu, const Card& card);

// Those that tie for the nearest, in their order.
CardList find_nearest_cards(const Hardware& hardware, const Gpu& gpu, const CardList& cards);

struct Match {
  const Gpu* gpu;
  const Card* card;
};
using Matches = std::vector<Match>;

// Gives each GPU a card of its own from `offered`, the earlier ones first, but only one that is as near to it
// as any in `all`. A GPU that is listed twice gets two. With `as_before`, remembered pairs are kept.
Matches match_cards(const Hardware& hardware, const GpuList& gpus, const CardList& offered,
                    const CardList& all, bool as_before = false);

inline bool is_three_quarters(std::size_t part, std::size_t whole) { return 4 * part >= 3 * whole; }

}  // namespace dmaready
