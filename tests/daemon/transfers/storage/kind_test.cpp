#include <random>

#include "daemon/transfers/storage/budget.h"
#include "daemon/transfers/storage/evaluation.h"
#include "daemon/transfers/storage/write_ledger.h"
#include "tests/daemon/node.h"

namespace dmaready {
namespace {

TEST(StorageVerdict, NeedsOneDirectVolumeAndNoneThatFailsOrIsInDoubt) {
  const auto beside_a_good_one = [](const Node::Fate& other, const char* directories = "/a,/b") {
    Node node(1, {{"storage-dir", directories}});
    node.worker = [&](const StartTest& start) {
      const std::string& volume = start.task.subject.volume;
      return node.round_of(start.task, volume.empty() ? good() : volume == "/a" ? direct_storage() : other);
    };
    return node.run().published.get_capability(Capability::gpu_storage_direct);
  };
  const Observation ineligible = planted(Status::unsupported, Reason::volume_ineligible, StorageMode::direct);
  Observations unproven = direct_storage();
  unproven[1].direct = Tristate::unknown;

  EXPECT_EQ(beside_a_good_one(Observations{ineligible}), Tristate::yes);
  EXPECT_EQ(beside_a_good_one(Observations{ineligible}, "/b"), Tristate::no);
  EXPECT_EQ(beside_a_good_one(put_off(Reason::volume_full)), Tristate::yes);
  EXPECT_EQ(beside_a_good_one(Observations{planted(Status::fail, Reason::worker_crashed)}), Tristate::no);
  EXPECT_EQ(beside_a_good_one(
                Observations{ineligible, planted(Status::fail, Reason::io_error, StorageMode::posix)}),
            Tristate::no);
  EXPECT_EQ(beside_a_good_one(unproven), Tristate::unknown);
}

// A volume whose worker asks for its grant as the real one does.
struct ScheduledVolume : testing::Test {
  ScheduledVolume() {
    node.worker = [this](const StartTest& start) {
      return node.round_of(start.task, start.task.pair ? good() : work(start.task));
    };
  }

  Node::Fate work(const Task& task) {
    const auto answer = node.scheduler->on_worker_question(task, {volume}, std::nullopt, node.now);
    if (!answer && answer.error().status == Status::skipped) return Deferral{answer.error()};
    if (!answer) return Observations{{.problem = answer.error()}};
    const auto& grant = std::get<WriteGrant>(*answer);
    const std::uint64_t bytes = grant.file_bytes * static_cast<std::uint64_t>(grant.threads);
    written += 3 * bytes;
    Observations observations = direct_storage(gigabytes);
    for (Observation& one : observations) one.measurement->figures = StorageDetails{.bytes = bytes};
    return observations;
  }

  Node node{1,
            {{"storage-dir", "/a"},
             {"storage-floor", "4"},
             {"require", "gpu_storage_direct"},
             {"probe-interval", "15m"}}};
  ObservedVolume volume{1, "xfs", "/"};
  double gigabytes = 5;
  std::uint64_t written = 0;
};

TEST_F(ScheduledVolume, RetriesOfASlowOneLeaveEnoughToSeeTheRepair) {
  for (const double slow : {1.0, 3.0}) {
    gigabytes = slow;
    node.run().retest();
    for (int hour = 0; hour < 23; ++hour) {
      node.wait(1h);
      ASSERT_NE(node.ready(), Tristate::yes);
    }
    EXPECT_LT(std::exchange(written, 0), (10ULL << 30) * 9 / 10);
    gigabytes = 5;
    node.wait(7h);
    EXPECT_EQ(node.ready(), Tristate::yes);
    written = 0;
  }
}

TEST_F(ScheduledVolume, OneThatWasUnmountedFailsAcrossARebootUntilForget) {
  node.run();
  volume = {2, "xfs", "/mnt/nvme0"};
  node.reboot();
  EXPECT_EQ(node.published.reason, Reason::volume_changed);
  node.scheduler->forget(node.now);
  node.act();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST(Filesystem, ALaterMountOrANewNumberIsNoLoss) {
  EXPECT_FALSE(has_left_filesystem({1, "xfs", "/scratch"}, {2, "xfs", "/scratch"}));
  EXPECT_FALSE(has_left_filesystem({1, "ext4", "/mnt/nvme0/scratch"}, {2, "xfs", "/scratch"}));
  EXPECT_FALSE(has_left_filesystem({1, "ext4", "/mnt/nvme0"}, {2, "xfs", "/"}));
  EXPECT_TRUE(has_left_filesystem({2, "xfs", "/scratch"}, {1, "xfs", "/mnt/nvme0/scratch"}));
  EXPECT_TRUE(has_left_filesystem({2, "xfs", "/"}, {1, "tmpfs", "/"}));
}

TEST(WriteLedger, CountsADayOfWritesForEachVolume) {
  WriteLedger ledger;
  const Timestamp later(2h);
  ledger.charge({"/a", 1}, 40, Timestamp());
  ledger.charge({"/b", 1}, 10, later);
  EXPECT_EQ(ledger.get_remaining_bytes({"/c", 2}, 100, later), 100);
  EXPECT_EQ(ledger.get_remaining_bytes({"/a", 1}, 100, later), 50);
  EXPECT_EQ(ledger.get_remaining_bytes({"/a", 9}, 100, later), 60);  // renumbered by a reboot
  EXPECT_EQ(ledger.get_remaining_bytes({"/a", 1}, 20, later), 0);
  EXPECT_EQ(ledger.get_remaining_bytes({"/a", 1}, 100, Timestamp(24h + 1s)), 90);
}

TEST(WriteBudget, ADayOfRoutineRunsTakesHalf) {
  for (const std::size_t gpus : {1, 8, 16}) {
    const WriteBudget budget{10ULL << 30, 6h, gpus};
    EXPECT_LE(get_bytes_written_by(budget.make_routine_job({})) * 4 * 2 * gpus, budget.daily_bytes);
    EXPECT_FALSE(budget.make_job(budget.make_routine_job({}), RunTrigger::routine, 4096));
  }
}

TEST(WriteBudget, AJobFitsAnyLimitAndUsesMostOfIt) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const std::uint64_t limit = random() >> (30 + trial % 20);
    const auto job = shrink_job({}, limit, limit);
    ASSERT_EQ(job.has_value(), limit >= 6 << 20) << limit;
    if (!job) continue;
    EXPECT_LE(get_bytes_written_by(*job), limit);
    EXPECT_GE(get_bytes_written_by(*job), std::min(limit, get_bytes_written_by({})) / 2);
    EXPECT_EQ(job->file_bytes % job->block_bytes, 0U);
  }
}

TEST(WriteBudget, CountsTheLayingOutThatReadsMayNeed) {
  StorageJob job{.directions = {StorageDirection::randread}, .threads = 2, .file_bytes = 100};
  EXPECT_EQ(get_bytes_written_by(job), 200U);
  job.directions = {StorageDirection::write, StorageDirection::randwrite};
  EXPECT_EQ(get_bytes_written_by(job), 800U);
}

}  // namespace
}  // namespace dmaready
