#include "benchmarks/storage/latencies.h"

#include <gtest/gtest.h>

namespace dmaready {
namespace {

TEST(Latencies, PercentilesOfMergedHistogramsAreTrueToOnePercent) {
  Latencies odd;
  Latencies even;
  for (int time = 1; time <= 10000; ++time) (time % 2 == 0 ? even : odd).add(std::chrono::microseconds(time));
  odd.merge(even);
  EXPECT_EQ(odd.get_count(), 10000U);
  for (const double fraction : {0.001, 0.5, 0.99, 1.0}) {
    EXPECT_NEAR(odd.get_quantile(fraction).count(), fraction * 0.01, fraction * 0.0001);
  }
}

TEST(Latencies, TakesAnyTime) {
  Latencies times;
  times.add({});
  times.add(std::chrono::hours(1000));
  EXPECT_LT(times.get_quantile(0.5).count(), 2e-9);
  EXPECT_GT(times.get_quantile(1).count(), 3600);
}

}  // namespace
}  // namespace dmaready
