#include "benchmarks/storage/block_order.h"

#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace dmaready {
namespace {

TEST(BlockOrder, VisitsEveryBlockOnce) {
  std::mt19937_64 random(1);
  for (std::uint64_t blocks = 1; blocks < 300; ++blocks) {
    const BlockOrder order(blocks, random());
    std::vector<int> visits(blocks);
    for (std::uint64_t index = 0; index < blocks; ++index) ++visits.at(order[index]);
    EXPECT_EQ(visits, std::vector<int>(blocks, 1));
  }
}

TEST(BlockOrder, SeldomStepsToANeighborUnlessSequential) {
  const BlockOrder shuffled(4096, 7);
  const BlockOrder sequential(4096, std::nullopt);
  int neighbors = 0;
  for (std::uint64_t index = 1; index < 4096; ++index) {
    neighbors += shuffled[index] == shuffled[index - 1] + 1 ? 1 : 0;
    ASSERT_EQ(sequential[index], index);
  }
  EXPECT_LT(neighbors, 10);
}

}  // namespace
}  // namespace dmaready
