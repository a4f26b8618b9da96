#include "daemon/transfers/fabric/rail_choice.h"

#include <algorithm>

namespace dmaready {

std::optional<RailChoice> choose_rail(const std::vector<RailDescription>& own,
                                      const SessionRequest& request) {
  const auto matches = match_rails(own, request.rails);
  const auto match = std::ranges::find(matches, request.rail, &RailMatch::other);
  if (match == matches.end()) return std::nullopt;

  RailChoice choice{match->own};
  // Those that match nothing count too: an asker that lacks a GPU has fewer rails, and its order is shifted.
  for (std::size_t position = 0; match->rule == RailRule::rank && position < own.size(); ++position) {
    const auto taken = std::ranges::find(matches, position, &RailMatch::own);
    const bool is_open = taken == matches.end() || taken->rule == RailRule::rank;
    if (position != match->own && is_open && own[position].roce == own[match->own].roce)
      choice.others.push_back(static_cast<int>(position));
  }
  if (const auto& wished = request.wish.rank) {
    if (!std::ranges::contains(choice.others, *wished)) return std::nullopt;
    choice.place = static_cast<std::size_t>(*wished);
  }
  return choice;
}

}  // namespace dmaready
