#include "daemon/kubernetes/cleanup/staleness.h"

#include <random>

#include <gtest/gtest.h>

namespace dmaready {
namespace {

constexpr Timestamp kLastBeat{std::chrono::seconds(1'800'000'000)};
constexpr std::chrono::minutes kMinute{1};

struct Staleness : testing::Test {
  NodeView node{.running_boot = "a",
                .labels = {{"ready", "true"}},
                .result_boot = "a",
                .condition = NodeCondition{{Tristate::yes}, kLastBeat, kLastBeat}};

  // One run of the job, this long after kLastBeat. Returns why it withdrew the result, if it did.
  std::string run_at(std::int64_t minutes) {
    const auto edit = evaluate_staleness(node, {Seconds(1800), Seconds(600)}, kLastBeat + minutes * kMinute);
    if (!edit) return "";
    node.silence_note = edit->annotations.at(kSilenceAnnotation).value_or("");
    if (!edit->condition) return "";
    EXPECT_EQ(edit->drop_labels, node.labels);
    EXPECT_TRUE(edit->only_if_unchanged);
    node.labels.clear();
    node.condition = edit->condition;
    return edit->condition->text.reason;
  }
};

TEST_F(Staleness, TakesTwoRunsTenMinutesApartAfterThirtyMinutes) {
  for (const int minutes : {10, 30, 31, 40}) EXPECT_EQ(run_at(minutes), "") << minutes;
  EXPECT_EQ(run_at(41), kSilentReason);
  EXPECT_EQ(node.condition->text.status, Tristate::unknown);
  EXPECT_EQ(run_at(100) + run_at(200) + node.silence_note, "");
}

TEST_F(Staleness, NoOutageStripsALivingDaemon) {
  std::minstd_rand random(2);
  std::int64_t minutes = 0;
  for (int outage = 0; outage < 1000; ++outage) {
    minutes += std::uniform_int_distribution(1, 3000)(random);
    ASSERT_EQ(run_at(minutes), "");  // the job gets there first
    node.condition->heartbeat_at = kLastBeat + minutes * kMinute;
  }
}

TEST_F(Staleness, AnEarlierBootGoesAtOnce) {
  node.running_boot = "";
  EXPECT_EQ(run_at(0), "");
  node.running_boot = "b";
  EXPECT_EQ(run_at(0), kRebootedReason);
}

TEST_F(Staleness, AHeartbeatFromTheFutureIsNoProtection) {
  EXPECT_EQ(run_at(-1000), "");
  EXPECT_EQ(run_at(-990), kSilentReason);
}

TEST_F(Staleness, LabelsWithNoConditionGoToo) {
  node.condition.reset();
  node.silence_note = "rubbish";
  EXPECT_EQ(run_at(0), "");
  EXPECT_EQ(run_at(10), kSilentReason);
}

TEST_F(Staleness, LabelsThatSayReadyAgainstAFreshConditionGo) {
  node.condition->text.status = Tristate::no;
  const auto edit = evaluate_staleness(node, {Seconds(1800), Seconds(600)}, kLastBeat);
  ASSERT_TRUE(edit);
  EXPECT_EQ(edit->drop_labels, node.labels);
  EXPECT_FALSE(edit->condition);
}

TEST_F(Staleness, AMissingTaintIsPutBackUnlessDeviceRulesStandInForIt) {
  node.condition->text.status = Tristate::no;
  node.labels = {{kReadyLabel, "false"}, {kCapableLabel, "true"}};
  const auto judged = [&](Gate gate) {
    return evaluate_staleness(node, {Seconds(1800), Seconds(600), gate}, kLastBeat);
  };
  EXPECT_EQ(judged(Gate::taint).value().taint, true);
  EXPECT_FALSE(judged(Gate::device));
  node.labels.erase(kReadyLabel);
  EXPECT_EQ(judged(Gate::device).value().taint, true);
  node.tainted = true;
  EXPECT_FALSE(judged(Gate::taint));
}

TEST_F(Staleness, ANodeThatWeNeverWroteIsLeftAlone) {
  const NodeView foreign{.running_boot = "a"};
  EXPECT_FALSE(evaluate_staleness(foreign, {}, kLastBeat));
  EXPECT_FALSE(make_removal_edit(foreign));
  EXPECT_TRUE(make_removal_edit(node)->drop_condition);
}

}  // namespace
}  // namespace dmaready
