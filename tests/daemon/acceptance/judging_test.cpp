#include <gmock/gmock.h>

#include "daemon/acceptance/comparison.h"
#include "daemon/acceptance/suggested_floors.h"

namespace dmaready {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Comparison, TheToleranceIsTheSameBothWaysAndAppliesToMedians) {
  EXPECT_EQ((Comparison{.ours = {{81, 1, 500}}, .theirs = {{100}}}.evaluate(20)), Agreement::agree);
  EXPECT_EQ((Comparison{.ours = {{100}}, .theirs = {{62, 100}}}.evaluate(20)), Agreement::agree);
  EXPECT_EQ((Comparison{.ours = {{79}}, .theirs = {{100}}}.evaluate(20)), Agreement::apart);
  EXPECT_EQ((Comparison{.ours = {{100}}, .theirs = {{79}}}.evaluate(20)), Agreement::apart);
}

TEST(Comparison, OneFailedRoundOutweighsGoodOnes) {
  Comparison comparison{.ours = {{100, 100}}, .theirs = {{100, 100}}};
  comparison.ours.add_observation({.problem = Problem{Status::skipped, Reason::gpu_busy, "a job came"}});
  EXPECT_EQ(comparison.evaluate(20), Agreement::agree);
  comparison.ours.add_observation({.problem = Problem{Status::fail, Reason::data_mismatch, "at byte 7"}});
  EXPECT_EQ(comparison.evaluate(20), Agreement::only_reference);
}

constexpr PciAddress kNear{.bus = 1};
constexpr PciAddress kFar{.bus = 2};

Finding rdma_figure_of_50(PciAddress gpu, double gigabytes, RdmaMode mode, Tristate direct = Tristate::yes) {
  Finding figure({Check::rdma, gpu, NicPort{}},
                 {.mode = mode, .measurement = Measurement{gigabytes * kGigabyte}, .direct = direct});
  figure.expected_bytes_per_second = 50 * kGigabyte;
  return figure;
}

std::string floors_from(Tristate ready, Findings findings) {
  Report report;
  report.ready = ready;
  report.pairs = {{.gpu = kNear, .distance = Distance::same_switch},
                  {.gpu = kFar, .distance = Distance::numa}};
  report.findings = std::move(findings);
  return suggest_floors(report);
}

TEST(SuggestedFloors, RestOnTheSlowestHealthyFigureOfEachKind) {
  const std::string floors = floors_from(
      Tristate::yes,
      {rdma_figure_of_50(kNear, 49, RdmaMode::dmabuf), rdma_figure_of_50(kNear, 48, RdmaMode::peermem),
       rdma_figure_of_50(kNear, 5, RdmaMode::host),
       rdma_figure_of_50(kNear, 6, RdmaMode::dmabuf, Tristate::no),
       rdma_figure_of_50(kFar, 26, RdmaMode::dmabuf),
       Finding({Check::storage}, {.mode = StorageMode::posix, .measurement = Measurement{3e9}})});
  for (const char* line :
       {"floor-warn = 46", "floor-fail = 57", "floor-fail-distant = 31", "storage-floor = 1.5"})
    EXPECT_THAT(floors, HasSubstr('\n' + std::string(line) + '\n'));
  EXPECT_THAT(floors, Not(HasSubstr("not ready")));
}

TEST(SuggestedFloors, NeedFiguresAndAreDoubtfulOnANodeThatIsNotReady) {
  EXPECT_THAT(suggest_floors({}), Not(HasSubstr("=")));
  EXPECT_THAT(floors_from(Tristate::no, {rdma_figure_of_50(kFar, 2, RdmaMode::dmabuf)}),
              HasSubstr("not ready"));
}

}  // namespace
}  // namespace dmaready
