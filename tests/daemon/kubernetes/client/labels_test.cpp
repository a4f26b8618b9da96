#include "daemon/kubernetes/client/labels.h"

#include <cmath>
#include <random>

#include <gmock/gmock.h>

namespace dmaready {
namespace {

using testing::HasSubstr;

constexpr const char* kBandwidthLabel = "rdma-gigabytes-per-second";

Report report_with_rate(double bytes_per_second) {
  Report report;
  report.scheduling_rates[Check::rdma] = bytes_per_second;
  return report;
}

Labels bandwidth_label(const std::string& value) { return {{kBandwidthLabel, value}}; }

TEST(NodeLabels, AreAbsentWhileUnknown) {
  Report report = report_with_rate(48.9e9);
  report.ready = Tristate::yes;
  report.capabilities = {{Capability::kernel_dmabuf, Tristate::no},
                         {Capability::gpu_rdma, Tristate::yes},
                         {Capability::gpu_rdma_direct, Tristate::unknown}};
  const Labels expected{
      {"ready", "true"}, {"kernel-dmabuf", "false"}, {"gpu-rdma", "true"}, {kBandwidthLabel, "48"}};
  EXPECT_EQ(get_desired_state(report).labels, expected);
  EXPECT_EQ(get_desired_state(Report{}).labels, Labels{});
  for (const auto& [name, value] : expected) EXPECT_TRUE(is_our_label(name));
  EXPECT_FALSE(is_our_label("gpu_rdma"));
}

TEST(NodeLabels, FollowTheFabricAndCountTheGpusThatAreReady) {
  Report report;
  report.capabilities = {{Capability::gpu_rdma_fabric, Tristate::yes}};
  report.gpus[*PciAddress::parse("05:00.0")].ready = Tristate::yes;
  report.gpus[*PciAddress::parse("06:00.0")].ready = Tristate::unknown;
  const auto desired = get_desired_state(report);
  EXPECT_EQ(desired.labels, (Labels{{"gpu-rdma-fabric", "true"}, {"ready-gpus", "1"}}));
  EXPECT_EQ(desired.gpus.not_ready, std::set{*PciAddress::parse("06:00.0")});
}

TEST(NodeLabels, LeaveOutAFigureThatTheApiWouldRefuse) {
  for (const double rate : {-1e9, 1e30, std::nan("")}) {
    EXPECT_EQ(get_desired_state(report_with_rate(rate)).labels, Labels{});
  }
}

TEST(NodeLabels, TheConditionGivesTheReasonAndItsFixInPlainText) {
  Report report;
  report.ready = Tristate::no;
  report.reason = Reason::no_usable_gid;
  report.summary = "on\n\xff";
  const auto condition = get_desired_state(report).condition;
  EXPECT_EQ(condition.reason, "NoUsableGid");
  EXPECT_THAT(condition.message, testing::MatchesRegex("on [ -~]+"));
  EXPECT_THAT(condition.message, HasSubstr(describe(Reason::no_usable_gid).fix));
}

TEST(NodeLabels, BandwidthNoiseChangesNothing) {
  std::minstd_rand random(1);
  for (const double mean : {1.0, 12.0, 24.0, 48.0, 97.0}) {
    const auto sample = [&] {
      const double rate = mean * kGigabyte * std::uniform_real_distribution(0.96, 1.04)(random);
      return get_desired_state(report_with_rate(rate)).labels;
    };
    const Labels first = sample();
    for (int round = 0; round < 500; ++round) ASSERT_EQ(apply_hysteresis(sample(), first), first);
  }
}

TEST(NodeLabels, ARealChangeOfBandwidthGetsThrough) {
  for (const auto* published : {"48", "30", "fast", "-2147483648", "2147483647"}) {
    EXPECT_EQ(apply_hysteresis(bandwidth_label("40"), bandwidth_label(published)), bandwidth_label("40"));
  }
  EXPECT_EQ(apply_hysteresis({}, bandwidth_label("48")), Labels{});
}

TEST(NodeLabels, ChangesAreDescribed) {
  EXPECT_EQ(
      describe_label_changes({{"a", "1"}, {"b", "1"}, {"c", "1"}}, {{"b", "2"}, {"c", "1"}, {"d", "1"}}),
      "b=2, d=1, a removed");
}

}  // namespace
}  // namespace dmaready
