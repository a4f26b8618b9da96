#include <gtest/gtest.h>

#include "tests/daemon/node.h"

namespace dmaready {
namespace {

struct PauseUnderClockSteps : testing::Test {
  PauseUnderClockSteps() {
    node.run();
    node.scheduler->pause(2h, node.now);
  }
  bool is_paused_after(Seconds length) {
    node.wait(length);
    return node.published.paused_until.has_value();
  }
  Node node{1};
};

TEST_F(PauseUnderClockSteps, AForwardStepDoesNotShortenIt) {
  node.step_wall_clock(72h);
  EXPECT_TRUE(is_paused_after(1h));
  EXPECT_EQ(node.published.paused_until, node.now.time + 1h);
  EXPECT_FALSE(is_paused_after(61min));
}

TEST_F(PauseUnderClockSteps, ABackwardStepDoesNotExtendIt) {
  node.step_wall_clock(-72h);
  EXPECT_TRUE(is_paused_after(119min));
  EXPECT_FALSE(is_paused_after(2min));
}

TEST_F(PauseUnderClockSteps, AStepWhileTheDaemonIsStoppedChangesNothing) {
  node.step_wall_clock(72h);
  node.restart();
  EXPECT_TRUE(is_paused_after(119min));
  EXPECT_FALSE(is_paused_after(2min));
}

TEST_F(PauseUnderClockSteps, TheDowntimeOfARebootCounts) {
  node.step_wall_clock(90min);
  node.reboot();
  EXPECT_TRUE(is_paused_after(29min));
  EXPECT_FALSE(is_paused_after(2min));
}

TEST_F(PauseUnderClockSteps, AClockThatIsBehindAfterARebootExtendsItByItsLengthAtMost) {
  node.step_wall_clock(-72h);
  node.reboot();
  EXPECT_FALSE(is_paused_after(121min));
}

TEST_F(PauseUnderClockSteps, AClockThatIsBehindAfterARebootDoesNotReviveIt) {
  ASSERT_FALSE(is_paused_after(3h));
  node.step_wall_clock(-72h);
  node.reboot();
  EXPECT_FALSE(is_paused_after(1s));
}

TEST(ClockAnchor, SteadyTimeIgnoresStepsAndCountsDowntime) {
  Node node(1);
  const auto get_steady_time = [&] {
    return node.scheduler->get_state().clock.to_steady_time(node.now.uptime);
  };
  node.run();
  const Timestamp start = get_steady_time();
  node.step_wall_clock(72h);
  node.wait(1h);
  EXPECT_EQ(get_steady_time(), start + 1h);
  node.step_wall_clock(5h);
  node.reboot();
  EXPECT_EQ(get_steady_time(), start + 6h);
}

TEST(Heartbeat, AClockStepBringsItForwardAndNeverDelaysIt) {
  const ClockReading written{Uptime(100s), Timestamp(1'800'000'000s)};
  EXPECT_FALSE(is_heartbeat_due(written, 300s, {written.uptime + 299s, written.time + 299s}));
  EXPECT_TRUE(is_heartbeat_due(written, 300s, {written.uptime + 300s, written.time}));
  EXPECT_TRUE(is_heartbeat_due(written, 300s, {written.uptime + 1s, written.time + 1h}));
  EXPECT_TRUE(is_heartbeat_due(written, 300s, {written.uptime + 1s, written.time - 1h}));
}

}  // namespace
}  // namespace dmaready
