#include "tests/daemon/node.h"

namespace dmaready {
namespace {

TEST(History, IsBoundedAndShowsWhatChangedSinceTheLastPass) {
  Node node(1);
  for (int round = 0; round < 120; ++round) {
    node.fates[0] = good(round % 2 == 0 ? 5 : 48);
    node.retest();
  }
  const History& history = node.scheduler->get_state().history;
  EXPECT_EQ(history.changes.size(), History::kMaxChanges);
  EXPECT_EQ(history.series.at(0).times.size(), History::kMaxFigures);
  EXPECT_THAT(history.get_changes_since_last_pass(), testing::IsEmpty());

  node.fates[0] = put_off(Reason::gpu_busy);
  node.scan.inventory.nics[0].versions["firmware"] = "2";
  node.run();
  EXPECT_THAT(history.get_changes_since_last_pass(),
              testing::Contains(Change{std::nullopt, "nic0 firmware", "1", "2"}));
}

TEST(History, AnOutageLeavesAGapAndADatedEpisodeThatOutliveARestart) {
  Node node(2);
  node.run().wait(10s);
  const Timestamp began = node.now.time;
  node.set_port(0, false);
  node.run().wait(60s);
  node.set_port(0, true);
  node.run().restart();
  node.retest();

  const History& history = node.scheduler->get_state().history;
  for (const Series& series : history.series)
    EXPECT_EQ(series.gaps, std::vector<std::size_t>(series.subject.gpu == Node::gpu(0) ? 1 : 0, 1));
  ASSERT_THAT(history.episodes, testing::Not(testing::IsEmpty()));
  for (const Episode& episode : history.episodes) {
    EXPECT_EQ(episode.reason, Reason::port_down);
    EXPECT_EQ(episode.began, began);
    EXPECT_EQ(episode.ended, began + 60s);
  }

  // The gap keeps its place among the measurements, and goes with them.
  for (std::size_t round = 0; round < History::kMaxFigures; ++round) node.retest();
  for (const Series& series : history.series) EXPECT_THAT(series.gaps, testing::IsEmpty());
}

TEST(History, AProblemKeepsItsStartThroughWorseningAndARebootThatHidesIt) {
  Node node(1);
  node.fates[0] = good(30);
  const Timestamp began = node.run().now.time;
  node.fates[0] = good(5);
  node.wait(1h);
  node.worker = [](const StartTest&) { return std::nullopt; };
  node.reboot();
  ASSERT_NE(node.find(Reason::not_tested_yet), nullptr);

  const auto& episodes = node.scheduler->get_state().history.episodes;
  ASSERT_EQ(episodes.size(), 1);
  EXPECT_EQ(episodes[0].began, began);
  EXPECT_EQ(episodes[0].status, Status::fail);
  EXPECT_EQ(episodes[0].ended, std::nullopt);
}

TEST(History, WarningsThatComeAndGoCrowdOutNoFailure) {
  History history;
  const Subject subject{Check::rdma, Node::gpu(0)};
  history.track_episodes({{subject, Problem{Status::fail, Reason::data_mismatch, "planted"}}}, {});
  for (int round = 0; round < 300; ++round) {
    history.track_episodes({{subject, Problem{Status::warn, Reason::below_floor, "planted"}}}, {});
    history.track_episodes({}, {});
  }
  EXPECT_EQ(history.episodes.size(), 1 + Episode::kMaxEnded);
  EXPECT_EQ(history.episodes.front().reason, Reason::data_mismatch);
}

TEST(History, KeepsEveryPlannedSeriesAndOnlySomeRetiredOnes) {
  History history;
  std::vector<Task> tasks;
  for (int index = 0; index < 400; ++index) {
    tasks.push_back({.subject = {.check = Check::storage, .volume = std::to_string(index)}});
    history.add_figures(tasks.back(), {direct_storage()});
  }
  history.drop_retired(tasks);
  EXPECT_EQ(history.series.size(), 800);
  tasks.resize(1);
  history.drop_retired(tasks);
  EXPECT_EQ(history.series.size(), 2 + History::kMaxRetiredSeries);
  EXPECT_EQ(history.series.front().subject.volume, "0");
}

}  // namespace
}  // namespace dmaready
