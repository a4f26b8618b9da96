#include "benchmarks/rdma/sampler.h"

#include <gtest/gtest.h>

namespace dmaready {
namespace {

// Each burst is some seconds and the messages that completed in them.
Sampler sampled(std::initializer_list<std::pair<double, int>> bursts, std::uint64_t in_flight = 1) {
  Sampler sampler;
  Seconds time{};
  std::uint64_t completed = 0;
  for (const auto& [seconds, messages] : bursts)
    sampler.record(time += Seconds(seconds), completed += messages, in_flight);
  return sampler;
}

TEST(Sampler, IsStableAfterFourWindowsAgreeAndLeavesOutTheWarmUp) {
  EXPECT_FALSE(sampled({{0.01, 1}, {0.01, 100}, {0.01, 100}, {0.01, 100}}).is_stable());
  const Sampler sampler = sampled({{0.01, 1}, {0.01, 50}, {0.01, 100}, {0.01, 101}, {0.01, 99}, {0.01, 100}});
  EXPECT_TRUE(sampler.is_stable());
  EXPECT_NEAR(sampler.estimate_steady_rate().average, 10000, 1);
  EXPECT_NEAR(sampler.estimate_steady_rate().peak, 10100, 1);
  EXPECT_NEAR(sampler.estimate_steady_rate().spread, 0.008, 0.001);
  EXPECT_NEAR(sampler.estimate_overall_rate().average, 451 / 0.06, 1);
}

TEST(Sampler, AStallDoesNotMoveAnUnstableFigureButShowsInItsSpread) {
  const Sampler sampler = sampled({{0.01, 1}, {0.01, 90}, {0.01, 110}, {0.1, 100}, {0.01, 100}, {0.01, 105}});
  EXPECT_FALSE(sampler.is_stable());
  EXPECT_NEAR(sampler.estimate_steady_rate().average, 10000, 1);
  EXPECT_GT(sampler.estimate_steady_rate().spread, 0.4);
}

TEST(Sampler, AWindowSpansAWholeQueue) {
  const Sampler sampler = sampled({{0.01, 1}, {0.09, 10}, {0.01, 90}, {0.09, 10}, {0.01, 90}}, 100);
  EXPECT_EQ(sampler.estimate_overall_rate().windows, 2);
  EXPECT_NEAR(sampler.estimate_overall_rate().peak, 1000, 1);
}

TEST(Sampler, ARunShorterThanAWindowIsItsOwnPeak) {
  const RateEstimate estimate = sampled({{0.001, 5}}).estimate_steady_rate();
  EXPECT_DOUBLE_EQ(estimate.average, 5000);
  EXPECT_DOUBLE_EQ(estimate.peak, 5000);
  EXPECT_EQ(estimate.windows, 0);
}

}  // namespace
}  // namespace dmaready
