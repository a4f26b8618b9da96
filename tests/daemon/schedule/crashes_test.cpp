#include "tests/daemon/node.h"

namespace dmaready {
namespace {

// Every test passes at once, except those of the GPUs in `deadly`, which are running when the daemon dies.
struct Deaths : testing::Test {
  Deaths() {
    node.run();
    node.worker = [this](const StartTest& start) -> std::optional<Round> {
      node.scheduler->on_worker_starting(start.task);
      if (deadly.contains(Node::index_of(start.task))) return std::nullopt;
      return node.round_of(start.task, good());
    };
    node.retest();
  }

  void die_twice() {
    deadly = {0};
    node.wait(17min);
    node.restart();
    node.restart();
  }

  Seconds time_to_next_worker() {
    const Uptime start = node.now.uptime;
    while (node.running.empty()) node.wait(1s);
    return node.now.uptime - start;
  }

  std::set<std::size_t> deadly;
  Node node{2};
};

TEST_F(Deaths, OneIsRepeatedAtOnceAndCostsNothing) {
  deadly = {0};
  node.wait(17min);
  deadly.clear();
  node.starts.clear();
  node.restart();
  EXPECT_EQ(node.starts.size(), 1);
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(Deaths, TwoLeaveTheNodeUnknownAndTheWaitDoubles) {
  die_twice();
  for (const Seconds wait : {30s, 60s, 120s, 240s, 480s, 900s, 900s}) {
    EXPECT_EQ(node.ready(), Tristate::unknown);
    EXPECT_EQ(node.published.reason, Reason::test_killed);
    EXPECT_TRUE(node.published.own_fault);
    EXPECT_NEAR(time_to_next_worker().count(), wait.count(), 1);
    node.restart();
  }
  deadly.clear();
  node.retest();
  EXPECT_EQ(node.ready(), Tristate::yes);
  EXPECT_FALSE(node.published.own_fault);
}

TEST_F(Deaths, AJobDoesNotBringThePassBack) {
  die_twice();
  node.worker = nullptr;
  node.fates[0] = put_off(Reason::gpu_busy);
  node.wait(5min);
  EXPECT_EQ(node.ready(), Tristate::unknown);
}

TEST_F(Deaths, ANewMemoryLimitIsTriedAtOnce) {
  die_twice();
  deadly.clear();
  node.scan.memory_allowance = 8ULL << 30;
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(Deaths, ATestThatRanBesideTheCulpritKeepsItsPassAndGoesFirst) {
  deadly = {0, 1};
  node.wait(17min);
  ASSERT_EQ(node.running.size(), 2);
  deadly = {0};
  node.restart();
  node.restart();
  EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::yes);
  node.starts.clear();
  time_to_next_worker();
  ASSERT_EQ(node.starts.size(), 2);
  EXPECT_EQ(node.starts[0].first.gpu, Node::gpu(1));
}

TEST_F(Deaths, AFailureIsNotForgotten) {
  const auto worker = std::exchange(node.worker, nullptr);
  node.fates[0] = good(5);
  node.retest();
  node.worker = worker;
  die_twice();
  EXPECT_EQ(node.ready(), Tristate::no);
}

}  // namespace
}  // namespace dmaready
