#include "daemon/transfers/fabric/rail_choice.h"

#include <gmock/gmock.h>

namespace dmaready {
namespace {

std::vector<RailDescription> rails_of_ranks(const std::vector<int>& ranks) {
  std::vector<RailDescription> rails;
  rails.reserve(ranks.size());
  for (const int rank : ranks) rails.push_back({.rank = rank});
  return rails;
}

TEST(RailChoice, AnAskerWithFewerRailsMayTryThoseThatMatchNone) {
  const auto own = rails_of_ranks({0, 1, 2});
  SessionRequest request{.rails = rails_of_ranks({0, 1}), .rail = 1};
  EXPECT_EQ(choose_rail(own, request).value().place, 1);
  EXPECT_THAT(choose_rail(own, request).value().others, testing::ElementsAre(0, 2));
  request.wish.rank = 2;
  EXPECT_EQ(choose_rail(own, request).value().place, 2);
}

TEST(RailChoice, EachOfAGpusRailsCanBeTried) {
  const auto own = rails_of_ranks({0, 0, 1, 1});
  EXPECT_THAT(choose_rail(own, {.rails = own}).value().others, testing::ElementsAre(1, 2, 3));
}

TEST(RailChoice, TheMatchingRailNeverStandsInForAnotherThatWasWished) {
  const auto own = rails_of_ranks({0, 1});
  for (const int wished : {-1, 0, 2})
    EXPECT_FALSE(choose_rail(own, {.wish = {.rank = wished}, .rails = own}));
}

TEST(RailChoice, RailsThatASubnetMatchesAreNoGuess) {
  auto own = rails_of_ranks({0, 1, 2});
  own[2].subnet = "192.0.2.0/24";
  EXPECT_THAT(choose_rail(own, {.rails = own}).value().others, testing::ElementsAre(1));
  EXPECT_THAT(choose_rail(own, {.rails = own, .rail = 2}).value().others, testing::IsEmpty());
}

}  // namespace
}  // namespace dmaready
