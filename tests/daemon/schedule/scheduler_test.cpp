#include <format>

#include "tests/daemon/node.h"

namespace dmaready {
namespace {

std::vector<double> gaps_between_starts(const Node& node) {
  std::vector<double> gaps;
  for (std::size_t index = 1; index < node.starts.size(); ++index)
    gaps.push_back((node.starts[index].second - node.starts[index - 1].second).count());
  return gaps;
}

const auto kNeverEnds = [](const StartTest&) { return std::optional<Round>(); };

std::string fifty_volumes() {
  std::string list;
  for (int index = 0; index < 50; ++index) list += std::format("/v{},", index);
  return list;
}

TEST(Scheduler, FailuresRetryFromThirtySecondsUpToTheInterval) {
  Node node(1);
  node.fates[0] = good(5);
  node.run().wait(1h);
  const auto gaps = gaps_between_starts(node);
  const std::vector<double> expected = {30, 60, 120, 240, 480, 900, 900};
  for (std::size_t index = 0; index < expected.size(); ++index)
    EXPECT_NEAR(gaps.at(index), expected[index], expected[index] / 10);
}

TEST(Scheduler, ABusyGpuWithNoResultIsWatchedEverySecond) {
  Node node(1);
  node.fates[0] = put_off(Reason::gpu_busy);
  node.run().wait(5s);
  EXPECT_THAT(gaps_between_starts(node), testing::ElementsAre(1, 1, 1, 1, 1));
  EXPECT_EQ(node.published.reason, Reason::gpu_busy);
}

TEST(Scheduler, AJobThatOnlyAWorkerCanSeeIsAskedAboutLessAndLess) {
  Node node(1);
  node.worker = [](const StartTest&) { return Round{put_off(Reason::gpu_busy), std::nullopt, true}; };
  node.run().wait(100s);
  EXPECT_THAT(gaps_between_starts(node), testing::ElementsAre(1, 2, 4, 8, 16, 30, 30));
}

TEST(Scheduler, ALesserChangeKeepsTheVerdictAndRetestsItsOwnPair) {
  Node node;
  node.run().starts.clear();
  node.worker = kNeverEnds;
  node.scan.inventory.nics[1].conditions["gids"] = "b";
  EXPECT_EQ(node.run().ready(), Tristate::yes);
  ASSERT_EQ(node.starts.size(), 1);
  EXPECT_EQ(node.starts[0].first.gpu, Node::gpu(1));
}

TEST(Scheduler, AReplacedLibraryQueuesOneRetest) {
  Node node(1);
  node.libraries = {{"HIP", "/lib/hip.so", "7.2", "old"}};
  node.library_stamps = {{"/lib/hip.so", "old"}};
  node.run().wait(1min);
  EXPECT_EQ(node.published.libraries, node.libraries);
  node.library_stamps = {{"/lib/hip.so", "new"}};  // and the worker goes on seeing the old one
  node.wait(5min);
  EXPECT_EQ(node.starts.size(), 2);
}

TEST(Scheduler, AStorageTestThatNewlyFailsHasItsGpuRetested) {
  Node node(2, {{"storage-dir", "/a"}, {"storage-interval", "1m"}});
  node.run().starts.clear();
  node.worker = [&node](const StartTest& start) {
    const bool hangs = Node::index_of(start.task) == 1;
    return node.round_of(start.task,
                         hangs ? Observations{planted(Status::fail, Reason::timed_out)} : direct_storage());
  };
  node.wait(70s);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::no);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::yes);
}

TEST(Scheduler, OnlyTestsThatCanRunTogetherAreStarted) {
  Node node(8, {{"storage-dir", fifty_volumes()}});
  node.worker = kNeverEnds;
  node.run();
  ASSERT_EQ(node.running.size(), 8);
  for (const Task& task : std::exchange(node.running, {})) {
    EXPECT_EQ(task.subject.check, Check::rdma);
    node.scheduler->on_test_ended(task, node.round_of(task, good()), node.now);
  }
  node.act();
  EXPECT_EQ(node.running.size(), 1);
}

// Ends the oldest running test after `length`, again and again, and gives the checks in order of their start.
std::vector<Check> run_slowly(Node& node, Seconds length, int tests) {
  node.worker = kNeverEnds;
  for (node.run(); tests > 0; --tests) {
    node.wait(length);
    const Task task = node.running.at(0);
    node.running.erase(node.running.begin());
    node.scheduler->on_test_ended(task, node.round_of(task, task.pair ? good() : direct_storage()), node.now);
    node.act();
  }
  std::vector<Check> checks;
  checks.reserve(node.starts.size());
  for (const auto& [subject, time] : node.starts) checks.push_back(subject.check);
  return checks;
}

TEST(Scheduler, RdmaTestsThatAreAlwaysDueDoNotKeepARetestFromEnding) {
  Node node(2, {{"storage-dir", "/a"}, {"rdma-interval", "2s"}});
  node.scan.memory_allowance = 1;
  const auto number = node.scheduler->retest(node.now).value();
  EXPECT_THAT(run_slowly(node, 3s, 12), testing::Contains(Check::storage).Times(2));
  EXPECT_EQ(node.scheduler->get_finished_retest_count(), number);
}

TEST(Scheduler, RoomIsMadeForATestThatHasLongWaitedForMemory) {
  Node node(4, {{"storage-dir", "/a"}, {"rdma-interval", "2s"}});
  node.scheduler->on_scan(node.scan, {}, node.now.uptime, node.now);
  const auto needs = [&node](Check check) {
    const auto check_of = [](const Task& task) { return task.subject.check; };
    return std::ranges::find(node.scheduler->get_tasks(), check, check_of)->claim.memory_bytes;
  };
  ASSERT_GT(needs(Check::storage), needs(Check::rdma));
  node.scan.memory_allowance = 2 * needs(Check::rdma);
  EXPECT_THAT(run_slowly(node, 3s, 40), testing::Contains(Check::storage).Times(4));
}

TEST(Scheduler, AnRdmaTestLetsOnlyOneThatHasLongWaitedGoFirst) {
  Node node(1, {{"storage-dir", fifty_volumes()}, {"rdma-interval", "2s"}});
  const auto checks = run_slowly(node, 3s, 40);
  EXPECT_THAT(checks, testing::Contains(Check::storage).Times(testing::Ge(20)));
  EXPECT_TRUE(std::ranges::search_n(checks, 3, Check::storage).empty());
}

TEST(Scheduler, RdmaTestsDoNotWaitForOneThatWaitsForAHungTest) {
  Node node(2, {{"storage-dir", "/a"}});
  node.worker = [&node](const StartTest& start) {
    return start.task.pair ? std::optional(node.round_of(start.task, good())) : std::nullopt;
  };
  node.run().skip(20min);  // more than an interval, whatever the jitter
  node.run().wait(3h);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::yes);
}

TEST(Scheduler, OneLookAtABusyGpuServesAllItsWaitingTests) {
  Node node(1, {{"storage-dir", fifty_volumes()}});
  node.fates[0] = put_off(Reason::gpu_busy);
  node.run().wait(3s);
  EXPECT_EQ(node.starts.size(), 4);
  EXPECT_EQ(std::ranges::count(node.published.findings, Reason::gpu_busy, &Finding::get_reason), 51);
}

TEST(Claims, TestsTakeTurnsWhenMemoryIsShortAndOneThatIsTooLargeRunsAlone) {
  const Claim one{{"a"}, {}, 600};
  const Claim two{{"b"}, {}, 600};
  const Claim three{{"c"}, {}, 300};
  EXPECT_THAT(find_startable({&one, &two, &three}, {}, std::nullopt), testing::ElementsAre(0, 1, 2));
  EXPECT_THAT(find_startable({&one, &two, &three}, {}, 1000), testing::ElementsAre(0, 2));
  EXPECT_THAT(find_startable({&one, &two}, {}, 100), testing::ElementsAre(0));
  EXPECT_THAT(find_startable({&two}, {&one}, 100), testing::IsEmpty());
}

TEST(Scheduler, APauseStopsTestsAndRefusesARetest) {
  Node node(1);
  node.worker = kNeverEnds;
  node.run();
  node.scheduler->pause(1h, node.now);
  const auto actions = node.scheduler->advance(node.now);
  EXPECT_TRUE(std::holds_alternative<StopTest>(actions.at(0)));
  EXPECT_FALSE(node.scheduler->retest(node.now));
}

TEST(Scheduler, AHungTestIsStaleSoonAndARetestStillTriesTheRest) {
  Node node;
  node.run().worker = [&node](const StartTest& start) {
    return Node::index_of(start.task) == 0 ? std::nullopt : std::optional(node.round_of(start.task, good()));
  };
  node.retest();
  node.wait(71s);
  EXPECT_EQ(node.ready(), Tristate::yes);
  node.wait(2s);
  EXPECT_EQ(node.published.reason, Reason::stale);
  node.starts.clear();
  const auto number = node.scheduler->retest(node.now).value();
  node.act();
  EXPECT_EQ(node.scheduler->get_finished_retest_count(), number);
  EXPECT_EQ(node.starts.size(), 1);
}

TEST(Scheduler, ASilentScanTurnsEverythingUnknown) {
  Node node;
  node.run().skip(100s);
  node.act();
  EXPECT_EQ(node.published.reason, Reason::stale);
  EXPECT_THAT(node.published.capabilities, testing::Each(testing::Pair(testing::_, Tristate::unknown)));
}

TEST(Scheduler, ForgetIgnoresAScanThatDrewOnTheOldMemory) {
  Node node;
  node.run().skip(1s);
  const auto order = node.scheduler->forget(node.now);
  node.scheduler->on_scan(node.scan, {}, node.now.uptime - 1ms, node.now);
  EXPECT_LT(node.scheduler->get_completed_command_count(), order);
  node.act();
  EXPECT_EQ(node.scheduler->get_completed_command_count(), order);
}

TEST(Retests, MergeAndKeepTheirDistance) {
  const Subject here{.volume = "here"};
  Retests retests;
  EXPECT_EQ(*retests.request(""), 1);
  EXPECT_EQ(*retests.request(""), 1);
  retests.start(Uptime(100s));
  EXPECT_EQ(*retests.request(""), 2);  // it must not be served by tests that have already begun
  EXPECT_FALSE(retests.needs_scan(Uptime(99s)));
  retests.plan({here, {.volume = "gone"}});
  retests.on_task_started(here);
  retests.drop_unrunnable({here});
  EXPECT_EQ(retests.get_finished_count(), 0);
  EXPECT_FALSE(retests.get_next_start());
  retests.on_task_ended(here);
  retests.drop_unrunnable({here});
  EXPECT_EQ(retests.get_finished_count(), 1);
  EXPECT_EQ(retests.get_next_start(), Uptime(110s));
}

}  // namespace
}  // namespace dmaready
