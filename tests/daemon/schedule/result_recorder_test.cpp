#include "tests/daemon/node.h"

namespace dmaready {
namespace {

struct LifeOfEvidence : testing::Test {
  LifeOfEvidence() { node.run(); }
  Tristate after(Node::Fate fate, Seconds length) {
    node.fates[0] = std::move(fate);
    node.wait(length);
    return node.ready();
  }

  Node node{1, {{"probe-interval", "2m"}}};
};

TEST_F(LifeOfEvidence, APassStandsForThreeIntervalsWhenNoJobExplainsTheWait) {
  for (const Reason reason : {Reason::kubelet_silent, Reason::gpu_use_unknown, Reason::test_in_progress}) {
    node.fates[0] = good();
    node.retest();
    EXPECT_EQ(after(put_off(reason), 44min), Tristate::yes);
    EXPECT_EQ(after(put_off(reason), 2min), Tristate::unknown);
    EXPECT_EQ(node.published.reason, Reason::result_expired);
    EXPECT_TRUE(node.find(reason));
  }
}

TEST_F(LifeOfEvidence, APassStandsThroughAJobAndItsEndAndARestart) {
  for (const Reason reason : {Reason::gpu_busy, Reason::nic_in_use}) {
    EXPECT_EQ(after(put_off(reason), 5h), Tristate::yes);
    node.fates[0] = Deferral{put_off(reason).why, node.now.uptime};  // the next job of a chain
    node.skip(1min);
    node.restart();
    EXPECT_EQ(node.ready(), Tristate::yes);
    EXPECT_EQ(after(put_off(Reason::kubelet_silent), 3min), Tristate::yes);
  }
}

TEST_F(LifeOfEvidence, APassThatRanOutWhileWeWereAwayStandsOnlyForAJobFromBefore) {
  const Uptime passed = node.now.uptime;
  node.skip(6h);
  node.fates[0] = Deferral{put_off(Reason::gpu_busy).why, passed + 10min};
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::yes);
  node.skip(6h);
  node.fates[0] = Deferral{put_off(Reason::gpu_busy).why, node.now.uptime - 1min};
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::unknown);
}

TEST_F(LifeOfEvidence, AnOldPassIsUnknownAfterARestartWhileItsTestRuns) {
  node.skip(6h);
  node.worker = [](const StartTest&) { return std::optional<Round>(); };
  node.restart();
  EXPECT_EQ(node.published.reason, Reason::result_expired);
}

TEST_F(LifeOfEvidence, NeitherAJobNorAPauseBringsBackAPassThatLapsed) {
  EXPECT_EQ(after(put_off(Reason::kubelet_silent), 1h), Tristate::unknown);
  EXPECT_EQ(after(put_off(Reason::gpu_busy), 1h), Tristate::unknown);
  node.scheduler->pause(1h, node.now);
  EXPECT_EQ(after(good(), 30min), Tristate::unknown);
  EXPECT_EQ(after(good(), 31min), Tristate::yes);
}

TEST_F(LifeOfEvidence, APassStandsThroughAPause) {
  node.scheduler->pause(5h, node.now);
  node.wait(3h);
  node.restart();
  node.worker = [](const StartTest&) { return std::optional<Round>(); };
  node.wait(2h + 10s);
  EXPECT_EQ(node.running.size(), 1);
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(LifeOfEvidence, ALoadSensorDelaysATestByOneIntervalAtMost) {
  std::vector<Uptime> tested = {node.now.uptime};
  node.worker = [&](const StartTest& start) {
    if (start.despite_load) tested.push_back(node.now.uptime);
    return node.round_of(start.task,
                         start.despite_load ? Node::Fate(good()) : put_off(Reason::gpu_load_unexplained));
  };
  for (int minute = 0; minute < 100; ++minute) ASSERT_EQ(after(good(), 1min), Tristate::yes);
  ASSERT_EQ(tested.size(), 4);
  EXPECT_LE(tested[1] - tested[0], 15min * 1.1 + 15min + 1s);
}

TEST_F(LifeOfEvidence, AGpuInResetFailsAcrossARestartUntilItAnswers) {
  EXPECT_EQ(after(put_off(Reason::gpu_not_responding, Status::fail), 17min), Tristate::no);
  node.worker = [](const StartTest&) { return std::optional<Round>(); };
  node.restart();
  EXPECT_EQ(node.published.reason, Reason::gpu_not_responding);
  node.worker = {};
  node.fates[0] = put_off(Reason::gpu_busy);
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(LifeOfEvidence, AProcessThatHasGoneGetsOneIntervalToLetGoOfTheGpu) {
  EXPECT_EQ(after(put_off(Reason::gpu_held_by_dead_process), 25min), Tristate::yes);
  EXPECT_EQ(after(put_off(Reason::gpu_held_by_dead_process), 10min), Tristate::no);
}

TEST_F(LifeOfEvidence, OurOwnFaultLetsThePassLiveOutItsTime) {
  const Observations no_runtime = {figure(RdmaMode::host, RdmaDirection::loopback),
                                   planted(Status::unsupported, Reason::runtime_missing, RdmaMode::dmabuf),
                                   planted(Status::unsupported, Reason::runtime_missing, RdmaMode::peermem)};
  EXPECT_EQ(after(no_runtime, 20min), Tristate::yes);
  EXPECT_TRUE(node.published.own_fault);
  EXPECT_EQ(after(no_runtime, 30min), Tristate::unknown);
  node.reboot();
  EXPECT_EQ(node.ready(), Tristate::unknown);
  EXPECT_EQ(node.published.own_fault->get_reason(), Reason::runtime_missing);
  node.fates[0] = good();
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::yes);
  EXPECT_FALSE(node.published.own_fault);
}

TEST_F(LifeOfEvidence, AJobNeitherHidesOurOwnFaultNorVouchesForThePassBeforeIt) {
  after(Observations{planted(Status::fail, Reason::provider_mismatch)}, 20min);
  EXPECT_EQ(after(put_off(Reason::gpu_busy), 1h), Tristate::unknown);
  EXPECT_TRUE(node.published.own_fault);
}

TEST_F(LifeOfEvidence, ALinkThatIsSetDownKeepsAPassButRevivesNone) {
  node.scan.failed_preconditions = {{FailedPrecondition::Part::network, Node::gpu(0), node.scan.pairs[0].port,
                                     put_off(Reason::port_disabled).why}};
  EXPECT_EQ(after(good(), 5h), Tristate::yes);
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::yes);
  node.skip(100h);
  node.restart();
  EXPECT_EQ(node.ready(), Tristate::unknown);
}

TEST_F(LifeOfEvidence, OurOwnFaultDoesNotWipeAFailure) {
  EXPECT_EQ(after(good(5), 20min), Tristate::no);
  EXPECT_EQ(after(Observations{planted(Status::fail, Reason::provider_mismatch)}, 2h), Tristate::no);
}

TEST_F(LifeOfEvidence, ALinkThatCannotCarryTheFigureSuspendsItUnderAJob) {
  after(put_off(Reason::gpu_busy), 20min);
  for (const auto& [capacity, answer] : {std::pair(3.3e9, Tristate::no),
                                         {27e9, Tristate::unknown},
                                         {44e9, Tristate::yes},
                                         {50e9, Tristate::yes}}) {
    node.scan.pairs[0].capacity_bytes_per_second = capacity;
    EXPECT_EQ(node.run().ready(), answer) << capacity;
    EXPECT_EQ(node.published.scheduling_rates.empty(), answer != Tristate::yes);
  }
}

TEST_F(LifeOfEvidence, AFailureThatAProbeHasSeenEndDoesNotOutlastIt) {
  node.fates[0] = good(3, 3);
  node.scan.pairs[0].capacity_bytes_per_second = 3.3e9;
  EXPECT_EQ(node.run().ready(), Tristate::no);
  EXPECT_EQ(after(put_off(Reason::gpu_busy), 10min), Tristate::no);
  node.scan.pairs[0].capacity_bytes_per_second = 50e9;
  EXPECT_EQ(node.run().ready(), Tristate::yes);
}

TEST_F(LifeOfEvidence, AFailureThatCameBeforeAFlapOutlastsIt) {
  EXPECT_EQ(after(good(3, 3), 20min), Tristate::no);
  node.fates[0] = put_off(Reason::gpu_busy);
  for (const bool up : {false, true}) {
    node.set_port(0, up);
    EXPECT_EQ(node.run().ready(), Tristate::no);
  }
}

TEST_F(LifeOfEvidence, APortThatOnlyTheWorkerSawDownIsForgivenUnderAJob) {
  EXPECT_EQ(after(Observations{planted(Status::fail, Reason::port_down)}, 17min), Tristate::no);
  EXPECT_EQ(after(put_off(Reason::gpu_busy), 5min), Tristate::yes);
}

TEST_F(LifeOfEvidence, AProbeFaultSuspendsTheResultUnlessTheTransferLivedWithIt) {
  node.fates[0] = put_off(Reason::gpu_busy);
  node.scan.findings = {{Subject{Check::platform, {}, node.scan.pairs[0].port},
                         Problem{Status::fail, Reason::no_usable_gid, ""}}};
  EXPECT_EQ(node.run().published.reason, Reason::no_usable_gid);
  EXPECT_EQ(after(good(), 3min), Tristate::yes);
}

TEST_F(LifeOfEvidence, FailuresThatDoNotRepeatAreCountedAndThreeInTenWarn) {
  int round = 0;
  node.worker = [&](const StartTest& start) {
    Round result = node.round_of(start.task, good());
    if (++round <= 3) result.unconfirmed = Problem{Status::fail, Reason::completion_error, "once"};
    return result;
  };
  for (int count = 1; count <= 11; ++count) {
    node.retest();
    EXPECT_EQ(node.find(Reason::intermittent_failure) != nullptr, count >= 3 && count <= 10) << count;
    EXPECT_EQ(node.ready(), Tristate::yes);
  }
  EXPECT_EQ(
      (node.published.counts.at({Check::rdma, Node::gpu(0)}).failures.at({Reason::completion_error, false})),
      3);
}

TEST_F(LifeOfEvidence, AJobDoesNotVouchForAPassAfterAFailureThatItCutShort) {
  node.worker = [](const StartTest&) {
    return Round{put_off(Reason::gpu_busy), Problem{Status::fail, Reason::timed_out, "hung"}, true};
  };
  node.retest();
  node.worker = {};
  EXPECT_THAT(node.find(Reason::intermittent_failure)->get_message(), testing::HasSubstr("timed_out"));
  EXPECT_EQ(after(put_off(Reason::gpu_busy), 1h), Tristate::unknown);
}

TEST(Voiding, ANewKernelOrDriverVoidsResultsButAnUnreadableVersionOrANewNameDoesNot) {
  const auto ready_after = [](const std::function<void(HostScan&)>& change) {
    Node node;
    node.run().fates = {put_off(Reason::gpu_busy), put_off(Reason::gpu_busy)};
    change(node.scan);
    return node.run().ready();
  };
  EXPECT_EQ(ready_after([](HostScan& scan) { scan.kernel.release = "7.1"; }), Tristate::unknown);
  EXPECT_EQ(ready_after([](HostScan& scan) { scan.inventory.gpus[0].versions["driver"] = "2"; }),
            Tristate::unknown);
  EXPECT_EQ(ready_after([](HostScan& scan) { scan.inventory.nics[0].versions.clear(); }), Tristate::yes);
  EXPECT_EQ(
      ready_after([](HostScan& scan) { scan.inventory.nics[0].name = scan.pairs[0].port.name = "new"; }),
      Tristate::yes);
}

}  // namespace
}  // namespace dmaready
