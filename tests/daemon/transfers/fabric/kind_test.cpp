#include "daemon/transfers/fabric/floors.h"
#include "tests/daemon/node.h"

namespace dmaready {
namespace {

Observations with_peer(double gigabytes = 48) {
  return {figure(RdmaMode::host, RdmaDirection::to_peer, gigabytes),
          figure(RdmaMode::host, RdmaDirection::from_peer, gigabytes),
          figure(RdmaMode::dmabuf, RdmaDirection::to_peer, gigabytes),
          figure(RdmaMode::dmabuf, RdmaDirection::from_peer, gigabytes)};
}

Observations blamed_on(Blame blame) {
  Observation observation =
      planted(blame == Blame::undetermined ? Status::warn : Status::fail, Reason::no_answer);
  observation.blame = blame;
  return {observation};
}

// Its first rail meets the planted fate, and its second passes.
struct FabricNode : Node {
  FabricNode() : Node(2, {{"peers", "node2"}}) {
    worker = [this](const StartTest& start) {
      const Task& task = start.task;
      if (task.meets_peer) peer_named = start.peer;
      return round_of(task, !task.meets_peer      ? fates[index_of(task)]
                            : index_of(task) == 0 ? session
                                                  : with_peer());
    };
  }
  Tristate fabric() const { return published.get_capability(Capability::gpu_rdma_fabric); }

  Fate session = with_peer();
  std::string peer_named;
};

TEST(FabricKind, WrongDataIsKeptIfThePortGoesDownBeforeTheRoundEnds) {
  FabricNode node;
  const auto usual = node.worker;
  node.worker = [&usual](const StartTest& start) {
    return start.task.meets_peer && Node::index_of(start.task) == 0 ? std::nullopt : usual(start);
  };
  const Task task = node.run().running.at(0);
  node.set_port(0, false);
  node.run().scheduler->on_test_ended(task, node.round_of(task, corrupt()), node.now);
  node.worker = usual;
  node.set_port(0, true);
  EXPECT_EQ(node.run().ready(), Tristate::no);
  EXPECT_TRUE(node.find(Reason::data_mismatch));
}

TEST(FabricKind, OnlyBlameOnTheNodeTakesItsGpuOutOfService) {
  for (const auto& [blame, fabric, ready] : {std::tuple(Blame::node, Tristate::no, Tristate::no),
                                             {Blame::fabric, Tristate::no, Tristate::yes},
                                             {Blame::undetermined, Tristate::unknown, Tristate::yes}}) {
    FabricNode node;
    node.run();
    EXPECT_EQ(node.fabric(), Tristate::yes);
    node.session = blamed_on(blame);
    node.retest();
    EXPECT_EQ(node.fabric(), fabric);
    EXPECT_EQ(node.ready(), ready);
    EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::yes);
  }
}

TEST(FabricKind, ACondemnedPortOutlivesARebootAndNewFirmwareUntilItPassesOrIsForgotten) {
  for (const bool mended : {true, false}) {
    FabricNode node;
    node.session = blamed_on(Blame::node);
    node.run();
    node.session = put_off(Reason::no_idle_peer);
    node.reboot();
    EXPECT_EQ(node.ready(), Tristate::no);
    node.scan.inventory.nics[0].versions["firmware"] = "2";
    node.wait(1h);
    EXPECT_EQ(node.ready(), Tristate::no);

    if (mended) node.session = with_peer();
    if (!mended) node.scheduler->forget(node.now);
    node.wait(16min);
    EXPECT_EQ(node.ready(), Tristate::yes);
  }
}

TEST(FabricKind, APassAgesWhilePeersAreBusyAndStandsUnderThisNodesOwnJob) {
  for (const auto& [reason, later] :
       {std::pair(Reason::no_idle_peer, Tristate::unknown), {Reason::gpu_busy, Tristate::yes}}) {
    FabricNode node;
    node.run();
    node.session = put_off(reason);
    node.wait(30min);
    EXPECT_EQ(node.fabric(), Tristate::yes);
    node.wait(30min);
    EXPECT_EQ(node.fabric(), later);
    EXPECT_EQ(node.ready(), Tristate::yes);
  }
}

TEST(FabricKind, ARailThatServesTwoGpusIsTestedOnceAndCountsForBoth) {
  FabricNode node;
  node.scan.pairs[1].port = node.scan.pairs[0].port;
  node.run();
  EXPECT_EQ(std::ranges::count_if(node.scheduler->get_tasks(), &Task::meets_peer), 1);
  EXPECT_EQ(node.fabric(), Tristate::yes);
  node.session = blamed_on(Blame::node);
  node.retest();
  EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::no);
}

TEST(FabricKind, ARetestWithAPeerRunsNoOtherTest) {
  FabricNode node;
  node.run().starts.clear();
  EXPECT_TRUE(node.scheduler->retest(node.now, "node7"));
  EXPECT_FALSE(node.scheduler->retest(node.now, "node8"));
  node.wait(1s);
  EXPECT_EQ(node.peer_named, "node7");
  EXPECT_EQ(node.starts.size(), 2);
  node.wait(20min);
  EXPECT_EQ(node.peer_named, "");
}

TEST(FabricKind, AnInboundSessionThatHangsExtendsNoPassAndBlocksNoRetest) {
  FabricNode node;
  const auto held = node.run().scheduler->hold_rail(node.scan.pairs[0].port, node.now);
  ASSERT_TRUE(held);
  const auto retest_number = node.scheduler->retest(node.now).value();
  node.wait(5min);
  EXPECT_EQ(node.scheduler->get_finished_retest_count(), retest_number);
  EXPECT_EQ(node.fabric(), Tristate::unknown);

  node.wait(1h);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::unknown);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::yes);

  node.scheduler->release(held->subject);
  node.wait(1min);
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST(FabricKind, ACrashDuringAnInboundSessionIsRetestedAtOnceSoThatPeersAreServedAgain) {
  FabricNode node;
  const NicPort rail = node.scan.pairs[0].port;
  node.run().wait(1min);
  node.scheduler->on_worker_starting(node.scheduler->hold_rail(rail, node.now).value());
  node.restart();
  node.wait(1s);
  EXPECT_TRUE(node.scheduler->hold_rail(rail, node.now));
}

TEST(FabricKind, ASessionNeverWaitsForItsDevicesAndKeepsOtherTestsOffThem) {
  FabricNode node;
  node.run().starts.clear();
  const NicPort rail = node.scan.pairs[0].port;
  const auto held = node.scheduler->hold_rail(rail, node.now);
  ASSERT_TRUE(held);
  EXPECT_EQ(node.scheduler->hold_rail(rail, node.now).error().reason, Reason::test_in_progress);
  ASSERT_TRUE(node.scheduler->retest(node.now));
  node.wait(1s);
  for (const auto& [subject, at] : node.starts) EXPECT_NE(subject.gpu, Node::gpu(0));
  node.scheduler->release(held->subject);
  EXPECT_FALSE(node.scheduler->hold_rail(rail, node.now)) << "the loopback that waits goes first";
  node.act();
  node.scheduler->pause(1h, node.now);
  EXPECT_EQ(node.scheduler->hold_rail(rail, node.now).error().reason, Reason::paused);
}

TEST(FabricFloors, FollowTheSlowerEndAndTheMtu) {
  EXPECT_NEAR(compute_payload_ceiling({50e9, 50e9}, {50e9, 50e9}, 4096).value(), 0.980 * 50e9, 0.03e9);
  EXPECT_NEAR(compute_payload_ceiling({50e9, 50e9}, {25e9, 25e9}, 1024).value(), 0.926 * 25e9, 0.03e9);
  EXPECT_EQ(compute_payload_ceiling({50e9, 50e9}, {50e9, 26e9}, 4096), 26e9);
  EXPECT_EQ(compute_payload_ceiling({50e9, 50e9}, {}, 4096), std::nullopt);
}

TEST(FabricFloors, WarnUnderNinetyPercentAndFailUnderHalf) {
  for (const auto& [gigabytes, slow, fabric] : {std::tuple(45.1, false, Tristate::yes),
                                                {44.9, true, Tristate::yes},
                                                {25.1, true, Tristate::yes},
                                                {24.9, true, Tristate::no}}) {
    FabricNode node;
    node.session = with_peer(gigabytes);
    node.run();
    EXPECT_EQ(node.find(Reason::fabric_slow) != nullptr, slow) << gigabytes;
    EXPECT_EQ(node.fabric(), fabric) << gigabytes;
  }
}

TEST(FabricFloors, TheFasterKindOfMemoryShowsWhatTheWireCarries) {
  for (const std::size_t slow : {0, 2}) {
    FabricNode node;
    std::get<Observations>(node.session)[slow].measurement->bytes_per_second = 15e9;
    node.run();
    EXPECT_EQ(node.fabric(), Tristate::yes);
    EXPECT_EQ(node.find(Reason::fabric_slow) != nullptr, slow == 2);
  }
}

}  // namespace
}  // namespace dmaready
