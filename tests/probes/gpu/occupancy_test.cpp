#include <format>
#include <thread>

#include <gtest/gtest.h>

#include "probes/gpu/amd_occupancy.h"
#include "tests/rigs/small_host.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kOneMebibyte = 1 << 20;
constexpr int kOurWorker = 7;

struct Occupancy : testing::Test {
  void hold(int pid, std::uint64_t bytes, int kfd_id = 1000) const {
    host.write(std::format("/sys/class/kfd/kfd/proc/{}/vram_{}", pid, kfd_id), std::to_string(bytes));
  }
  void name(int pid, const char* comm) const { host.write(std::format("/proc/{}/comm", pid), comm); }
  std::string told(const std::optional<Deferral>& use) {
    last = use;
    return use ? use->why.message : "idle";
  }
  std::string before(bool settled = true) {
    return told(check_amd_use_before_test(host.root(), gpu, detector, !settled));
  }
  std::string during() { return told(check_amd_use_during_test(host.root(), gpu, detector, kOurWorker)); }

  std::optional<Deferral> last;
  SmallHost host;
  Gpu gpu{.pci = {.address = {0, 4}, .path = SmallHost::gpu(0)}, .partitions = {{1000}, {1010}}};
  JobDetector detector{{"a-very-long-agent-name"}, false};
};

TEST_F(Occupancy, MemoryIsSummedOverPartitionsOfThisGpuAlone) {
  name(50, "python3\n");
  hold(50, 9000 * kOneMebibyte, 1001);
  hold(50, 256 * kOneMebibyte);
  EXPECT_EQ(before(), "idle");
  hold(50, kOneMebibyte, 1010);
  EXPECT_EQ(before(), "python3 (pid 50) holds 257 MiB on the GPU");
}

TEST_F(Occupancy, AQueueCountsOnlyOnThisGpu) {
  host.write("/sys/class/kfd/kfd/proc/50/queues/0/gpuid", "1001");
  host.make_directory("/sys/class/kfd/kfd/proc/50/queues/1");  // as when it vanishes under us
  EXPECT_EQ(before(), "idle");
  host.write("/sys/class/kfd/kfd/proc/50/queues/2/gpuid", "1010");
  EXPECT_TRUE(before().contains("has a queue on it"));
}

TEST_F(Occupancy, EnginesCountOnlyBeforeATestOnAnAwakeGpu) {
  host.write(gpu.pci.path + "/gpu_busy_percent", "80");
  EXPECT_TRUE(before().ends_with("gpu_busy_percent is 80, though KFD lists no job"));
  EXPECT_EQ(last->why.reason, Reason::gpu_load_unexplained);
  EXPECT_EQ(before(false), "idle");
  EXPECT_EQ(during(), "idle");
  host.write(gpu.pci.path + "/power/runtime_status", "suspended");
  EXPECT_EQ(before(), "idle");
}

TEST_F(Occupancy, AnIgnoredNameMatchesItsCutForm) {
  host.write(gpu.pci.path + "/gpu_busy_percent", "80");
  hold(50, 9000 * kOneMebibyte);
  name(50, "a-very-long-age");
  EXPECT_EQ(before(), "idle");
  name(50, "a-very-long");
  EXPECT_NE(before(), "idle");
}

TEST_F(Occupancy, CannotTellIsNeitherIdleNorBusy) {
  host.write("/sys/class/kfd/kfd/proc/50/vram_1000", "rubbish");
  EXPECT_TRUE(before().starts_with("cannot tell"));
  host.remove("/sys/class/kfd/kfd/proc");
  EXPECT_TRUE(before().starts_with("cannot tell"));
  EXPECT_TRUE(during().starts_with("cannot tell"));
  EXPECT_EQ(last->why.reason, Reason::gpu_use_unknown);
}

TEST_F(Occupancy, OnlyALiveProcessIsAJob) {
  const auto reason = [this] { return before(), last->why.reason; };
  const auto set_state = [this](char state, unsigned flags) {
    host.write("/proc/50/stat",
               std::format("50 (a) b) {} 1 1 1 0 -1 {} 0 0 0 0 0 0 0 0 20 0 1 0 1200 0", state, flags));
  };
  hold(50, 9000 * kOneMebibyte);
  EXPECT_EQ(reason(), Reason::gpu_held_by_dead_process);
  name(50, "python3");
  set_state('S', 0);
  EXPECT_EQ(reason(), Reason::gpu_busy);
  EXPECT_EQ(last->job_began, Uptime(Seconds(12)));
  set_state('D', 4);
  EXPECT_EQ(reason(), Reason::gpu_held_by_dead_process);

  // A /proc that hides init hides jobs too.
  host.remove("/proc/50");
  host.link("/proc/self", "/proc/77");
  EXPECT_EQ(reason(), Reason::gpu_busy);
}

TEST_F(Occupancy, OurWorkerIsKnownByPidOrName) {
  hold(kOurWorker, 9000 * kOneMebibyte);
  hold(60, 9000 * kOneMebibyte);
  name(60, "dmaready-worker");
  EXPECT_EQ(during(), "idle");
}

TEST_F(Occupancy, WhatWasNoJobDoesNotBecomeOneByExiting) {
  for (const char* comm : {"dmaready-worker", "a-very-long-age"}) {
    hold(60, 9000 * kOneMebibyte);
    name(60, comm);
    EXPECT_EQ(during(), "idle");
    host.remove("/proc/60");
    EXPECT_EQ(during(), "idle");
    name(60, "python3");
    EXPECT_NE(during(), "idle");
  }
}

TEST_F(Occupancy, JustAfterOurTestANamelessEntryGetsTimeToGo) {
  host.write("/sys/class/kfd/kfd/proc/50/queues/0/gpuid", "1000");
  EXPECT_TRUE(before(false).starts_with("process 50"));
  const std::jthread release([this] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    host.remove("/sys/class/kfd/kfd/proc/50");
  });
  EXPECT_EQ(before(false), "idle");
}

TEST_F(Occupancy, OnlyFromAContainerIsOneModestNewcomerOurs) {
  EXPECT_EQ(before(), "idle");
  hold(60, 600 * kOneMebibyte);
  EXPECT_NE(during(), "idle");
  detector = JobDetector({}, true);
  EXPECT_EQ(during(), "idle");
  hold(61, 600 * kOneMebibyte);
  EXPECT_TRUE(during().starts_with("process 61"));
  hold(61, 0);
  hold(60, 9000 * kOneMebibyte);
  EXPECT_TRUE(during().starts_with("process 60"));
}

TEST_F(Occupancy, AnAgentThatStartsWorkIsNoNewcomer) {
  detector = JobDetector({}, true);
  hold(50, 0);
  EXPECT_EQ(before(), "idle");
  hold(50, 600 * kOneMebibyte);
  EXPECT_NE(during(), "idle");
}

}  // namespace
}  // namespace dmaready
