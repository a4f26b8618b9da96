#include "daemon/transfers/rdma/rail_match.h"

#include <algorithm>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace dmaready {
namespace {

RailDescription rail_with(std::string id, std::string subnet, int rank) {
  return {"", std::move(id), std::move(subnet), rank, true};
}

TEST(RailMatch, AnIdOutranksASubnetWhichOutranksARank) {
  const std::vector own = {rail_with("x", "a", 0), rail_with("", "b", 1), rail_with("", "c", 2)};
  const std::vector other = {rail_with("", "b", 0), rail_with("x", "d", 1), rail_with("", "a", 2)};
  EXPECT_EQ(match_rails(own, other),
            (std::vector<RailMatch>{{0, 1, RailRule::id}, {1, 0, RailRule::subnet}, {2, 2, RailRule::rank}}));
}

TEST(RailMatch, OneSubnetForAllRailsTellsNothingAndAMissingRailShiftsNoOther) {
  const std::vector own = {rail_with("", "a", 0), rail_with("", "a", 1), rail_with("", "a", 2)};
  const std::vector other = {rail_with("", "a", 0), rail_with("", "a", 2)};
  EXPECT_EQ(match_rails(own, other),
            (std::vector<RailMatch>{{0, 0, RailRule::rank}, {2, 1, RailRule::rank}}));
}

TEST(RailMatch, BothNodesFindTheSameMatchesAndUseEachPortOnce) {
  std::mt19937 dice(1);
  const auto node = [&dice] {
    const auto word = [&dice] { return std::string(dice() % 2, static_cast<char>('a' + dice() % 4)); };
    std::vector<RailDescription> rails(dice() % 7);
    for (RailDescription& rail : rails)
      rail = {"", word(), word(), static_cast<int>(dice() % 4), dice() % 8 != 0};
    return rails;
  };
  for (int round = 0; round < 2000; ++round) {
    const auto own = node();
    const auto other = node();
    auto mirrored = match_rails(other, own);
    std::set<std::size_t> used;
    for (RailMatch& match : mirrored) {
      std::swap(match.own, match.other);
      EXPECT_TRUE(used.insert(match.own).second);
      EXPECT_EQ(own[match.own].roce, other[match.other].roce);
    }
    std::ranges::sort(mirrored, {}, &RailMatch::own);
    ASSERT_EQ(match_rails(own, other), mirrored);
  }
}

}  // namespace
}  // namespace dmaready
