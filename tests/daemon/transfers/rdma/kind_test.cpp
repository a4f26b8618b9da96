#include "tests/daemon/node.h"

namespace dmaready {
namespace {

// Each of dma-buf and peermem works, is absent or breaks.
Observations in_modes(Status dmabuf, Status peermem) {
  Observations observations = {figure(RdmaMode::host, RdmaDirection::loopback)};
  for (const auto& [mode, status] : {std::pair(RdmaMode::dmabuf, dmabuf), {RdmaMode::peermem, peermem}}) {
    if (status == Status::pass)
      observations.insert(observations.end(),
                          {figure(mode, RdmaDirection::to_gpu), figure(mode, RdmaDirection::from_gpu)});
    if (status != Status::pass) observations.push_back(planted(status, Reason::registration_failed, mode));
  }
  return observations;
}

TEST(RdmaModes, OneMustWorkEverywhereAndNoneMayBreakOnlyInPlaces) {
  using enum Status;
  const auto ready_with = [](const Observations& one, const Observations& other) {
    Node node;
    node.fates = {one, other};
    return node.run().ready() == Tristate::yes;
  };
  EXPECT_TRUE(ready_with(in_modes(pass, pass), in_modes(pass, unsupported)));
  EXPECT_TRUE(ready_with(in_modes(pass, fail), in_modes(pass, fail)));
  EXPECT_FALSE(ready_with(in_modes(pass, unsupported), in_modes(unsupported, pass)));
  EXPECT_FALSE(ready_with(in_modes(pass, pass), in_modes(pass, fail)));
  EXPECT_FALSE(ready_with(in_modes(fail, pass), in_modes(pass, fail)));
}

TEST(RdmaModes, OneThatBreaksIsExcusedOnlyOnceItHasDoneSoOnMostGpus) {
  const Observations broken = in_modes(Status::fail, Status::pass);
  const Deferral busy = put_off(Reason::gpu_busy);
  Node node(4);
  node.fates = {broken, broken, busy, busy};
  EXPECT_EQ(node.run().published.gpus.at(Node::gpu(0)).ready, Tristate::unknown);
  node.fates[2] = broken;
  node.wait(1min);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::yes);
}

TEST(RdmaModes, HostMemoryAndOneDirectionProveNothing) {
  Node node(1);
  node.fates[0] = Observations{figure(RdmaMode::host, RdmaDirection::loopback),
                               figure(RdmaMode::dmabuf, RdmaDirection::to_gpu)};
  EXPECT_EQ(node.run().ready(), Tristate::unknown);
}

TEST(RdmaRails, EveryRailOfAGpuMustPass) {
  Node node(1);
  node.scan.pairs.push_back(node.scan.pairs[0]);
  node.scan.pairs[1].port.number = 2;
  node.worker = [&node](const StartTest& start) {
    return node.round_of(start.task, start.task.subject.port->number == 1 ? good() : good(5));
  };
  EXPECT_EQ(node.run().published.reason, Reason::below_floor);
}

TEST(RdmaFloor, DependsOnDistanceAndOnHowMuchOtherTrafficTook) {
  const auto status_at = [](double gigabytes, Distance distance, double other = 0) {
    Node node(1);
    node.scan.pairs[0].distance = distance;
    node.worker = [&](const StartTest& start) {
      Round round = node.round_of(start.task, good(gigabytes));
      std::get<Measured>(round.outcome).other_bytes_per_second = other * kGigabyte;
      return round;
    };
    const Finding finding = node.run().published.findings.at(1);
    EXPECT_EQ(finding.get_rate(), gigabytes * kGigabyte);
    EXPECT_EQ(node.ready() == Tristate::yes, finding.is_working());
    return finding.get_status();
  };
  EXPECT_EQ(status_at(40, Distance::same_switch), Status::pass);
  EXPECT_EQ(status_at(39, Distance::same_switch), Status::warn);
  EXPECT_EQ(status_at(24, Distance::same_switch), Status::fail);
  EXPECT_EQ(status_at(10, Distance::same_switch, 14), Status::fail);
  EXPECT_EQ(status_at(10, Distance::same_switch, 16), Status::warn);
  EXPECT_EQ(status_at(13, Distance::cross_numa), Status::warn);
  EXPECT_EQ(status_at(12, Distance::cross_numa), Status::fail);
}

TEST(RdmaFloor, ANewOneJudgesStoredFiguresButAFasterPortDoesNot) {
  Node node(1);
  node.fates[0] = good(30);
  node.run().fates[0] = put_off(Reason::gpu_busy);
  node.scan.pairs[0].expected_bytes_per_second = 200e9;
  EXPECT_EQ(node.run().ready(), Tristate::yes);
  node.set("floor-fail", "70");
  EXPECT_EQ(node.run().ready(), Tristate::no);
}

TEST(RdmaFloor, AGpuIsHeldToItsOwnLinkAsTheWorkerReadIt) {
  Node node(1);
  Observations observations = good(12, 12);
  for (const std::size_t index : {1, 2})
    observations[index].measurement->figures = RdmaDetails{.gpu_link_bytes_per_second = 13e9};
  node.fates[0] = observations;
  EXPECT_FALSE(node.run().find(Reason::below_floor));
}

TEST(RdmaRate, NeverExceedsThePorts) {
  Node node(1);
  node.fates[0] = good(54, 55);
  EXPECT_EQ(node.run().published.scheduling_rates.at(Check::rdma), 50e9);
}

TEST(RdmaReview, APairWellBehindItsLikesWarns) {
  Node node(4);
  node.fates = {good(49), good(49), good(42), good(41)};
  EXPECT_FALSE(node.run().find(Reason::slower_than_siblings));
  node.fates[2] = good(49);
  node.retest();
  EXPECT_EQ(node.find(Reason::slower_than_siblings)->subject.gpu, Node::gpu(3));
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST(RdmaReview, ALossAfterAChangeOfSoftwareWarnsUntilForget) {
  Node node(1);
  node.fates[0] = good(49);
  node.run().fates[0] = good(41);
  for (const char* release : {"6.13", "6.14"}) {
    node.scan.kernel.release = release;
    node.reboot();
    node.wait(3h);
    EXPECT_THAT(node.find(Reason::slower_than_before)->get_message(), testing::HasSubstr("49.0"));
  }
  node.scheduler->forget(node.now);
  node.act();
  EXPECT_FALSE(node.find(Reason::slower_than_before));
}

TEST(RdmaReview, LoopbackThatHasNeverWorkedOnAnyRailIsUnknown) {
  const Observations no_loopback = {
      planted(Status::fail, Reason::completion_error, RdmaMode::host),
      planted(Status::fail, Reason::completion_error, RdmaMode::dmabuf),
      planted(Status::unsupported, Reason::registration_failed, RdmaMode::peermem)};
  Node node;
  node.fates = {no_loopback, no_loopback};
  EXPECT_EQ(node.run().ready(), Tristate::unknown);
  EXPECT_EQ(node.published.reason, Reason::loopback_unproven);
  node.fates[0] = good();
  node.retest();
  EXPECT_EQ(node.ready(), Tristate::no);
  node.fates[0] = no_loopback;
  node.reboot();
  EXPECT_EQ(node.published.reason, Reason::completion_error);
}

}  // namespace
}  // namespace dmaready
