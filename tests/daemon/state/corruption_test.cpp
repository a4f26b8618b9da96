#include "tests/daemon/node.h"

namespace dmaready {
namespace {

struct AfterCorruption : testing::Test {
  AfterCorruption() {
    node.fates[0] = corrupt();
    node.run().fates[0] = good();
  }

  Node node{1, {{"probe-interval", "15m"}}};
};

TEST_F(AfterCorruption, ADayOfCleanRoundsClearsIt) {
  node.wait(23h);
  EXPECT_EQ(node.published.reason, Reason::data_mismatch);
  node.wait(2h);
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(AfterCorruption, ADayWithoutTestsIsNotOneOfCleanRounds) {
  node.wait(1h);
  node.fates[0] = put_off(Reason::gpu_busy);
  node.wait(25h);
  node.fates[0] = good();
  node.wait(1h);
  node.scheduler->pause(25h, node.now);
  node.wait(26h);
  node.set_port(0, false);
  node.wait(25h);
  node.set_port(0, true);
  node.wait(1h);
  node.skip(25h);
  node.reboot();
  node.wait(1h);
  EXPECT_EQ(node.published.reason, Reason::data_mismatch);
}

TEST_F(AfterCorruption, MoreOfItStartsTheDayAgain) {
  node.wait(20h);
  node.fates[0] = corrupt();
  node.wait(20min);
  node.fates[0] = good();
  node.wait(20h);
  EXPECT_EQ(node.ready(), Tristate::no);
}

TEST_F(AfterCorruption, OnlyARetestOfTheSameTransferClearsIt) {
  const Observations other_mode = {planted(Status::fail, Reason::registration_failed, RdmaMode::dmabuf),
                                   figure(RdmaMode::peermem, RdmaDirection::to_gpu),
                                   figure(RdmaMode::peermem, RdmaDirection::from_gpu)};
  for (const Node::Fate& fate :
       std::vector<Node::Fate>{other_mode, Observations{planted(Status::fail, Reason::worker_crashed)},
                               put_off(Reason::gpu_busy)}) {
    node.fates[0] = fate;
    node.retest();
    EXPECT_EQ(node.published.reason, Reason::data_mismatch);
  }
  node.fates[0] = good();
  node.wait(1h);
  EXPECT_EQ(node.ready(), Tristate::no);
  node.retest();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(AfterCorruption, ItOutlivesRebootsRenamesFirmwareAndForget) {
  node.scan.inventory.nics[0].name = node.scan.pairs[0].port.name = "renamed";
  node.scan.inventory.nics[0].versions["firmware"] = "2";
  node.reboot();
  node.scheduler->forget(node.now);
  node.wait(1h);
  EXPECT_THAT(node.published.summary, testing::HasSubstr("(0000:01:00.0) and renamed [data_mismatch]"));
}

TEST_F(AfterCorruption, OnAPathThatIsNoLongerTestedItStandsUntilForget) {
  node.scan.inventory.nics[0].pci->address.domain = 9;
  node.scan.pairs[0].port = node.scan.inventory.nics[0].get_port(1);
  node.run().retest();
  EXPECT_THAT(node.find(Reason::data_mismatch)->get_message(), testing::HasSubstr("until dmaready forget"));
  node.scheduler->forget(node.now);
  node.act();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST(Corruption, FollowsAGpuToAnotherSlotOnceItsSerialCanBeRead) {
  Node node;
  auto& gpus = node.scan.inventory.gpus;
  gpus[0].nameplate.serial = "bad";
  node.fates[0] = corrupt();
  node.run().fates[0] = good();
  gpus[0].nameplate.serial.clear();
  node.reboot();
  gpus[1].nameplate.serial = "bad";
  node.wait(1min);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::yes);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(1)).ready, Tristate::no);
  node.retest();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST(Corruption, InHostMemoryStaysWithTheNicWhenGpusAreSwapped) {
  Node node;
  auto& gpus = node.scan.inventory.gpus;
  gpus[0].nameplate.serial = "innocent";
  node.fates[0] = Observations{planted(Status::fail, Reason::data_mismatch, RdmaMode::host)};
  node.run().fates[0] = good();
  std::swap(gpus[0].nameplate, gpus[1].nameplate);
  node.reboot();
  EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::no);
}

TEST(Corruption, DoesNotPassToAGpuWithTheSameSerial) {
  Node node;
  for (Gpu& gpu : node.scan.inventory.gpus) gpu.nameplate.serial = "0";
  node.fates[1] = corrupt();
  node.run();
  node.scan.inventory.gpus.pop_back();
  node.scan.pairs.pop_back();
  EXPECT_EQ(node.run().ready(), Tristate::yes);
}

TEST(Corruption, WithNoSerialFollowsItsPlaceOnlyOnceItsAddressIsEmpty) {
  Node node(3);
  const auto remember = [&node](std::initializer_list<std::size_t> indices) {
    node.scan.memory.gpus.clear();
    for (const std::size_t index : indices) node.scan.memory.gpus.push_back({Node::gpu(index)});
  };
  remember({0, 1});
  node.fates[1] = corrupt();
  node.run().fates[1] = good();
  remember({1, 2});
  node.reboot();
  EXPECT_EQ(node.find(Reason::data_mismatch)->subject.gpu, Node::gpu(1));
  remember({0, 2});
  node.reboot();
  EXPECT_EQ(node.find(Reason::data_mismatch)->subject.gpu, Node::gpu(0));
}

TEST(Corruption, OnTheWireFollowsItsNicAndNotItsGpu) {
  Node node(2, {{"peers", "other"}});
  auto& [gpus, nics] = node.scan.inventory;
  gpus[0].nameplate.serial = "innocent";
  nics[0].nameplate.serial = "bad";
  const Subject first{Check::fabric, Node::gpu(0), nics[0].get_port(1)};
  Finding wrong(first, corrupt()[1]);
  wrong.blame = Blame::node;
  CorruptionLog log;
  log.add(wrong, get_device_ids(first, node.scan));
  const auto gpu_held = [&] {
    log.apply_plan(node.scan, plan_tasks(node.kinds, node.scan, node.settings));
    return log.entries.at(0).finding.subject.gpu;
  };
  std::swap(gpus[0].nameplate, gpus[1].nameplate);
  EXPECT_EQ(gpu_held(), Node::gpu(0));
  std::swap(nics[0].nameplate, nics[1].nameplate);
  EXPECT_EQ(gpu_held(), Node::gpu(1));
}

TEST_F(AfterCorruption, InAModeThatHasGoneItStandsUntilForget) {
  node.fates[0] = Observations{planted(Status::unsupported, Reason::registration_failed, RdmaMode::dmabuf),
                               figure(RdmaMode::peermem, RdmaDirection::to_gpu),
                               figure(RdmaMode::peermem, RdmaDirection::from_gpu)};
  node.retest();
  EXPECT_EQ(node.ready(), Tristate::no);
  node.scheduler->forget(node.now);
  node.act();
  EXPECT_EQ(node.ready(), Tristate::yes);
}

TEST_F(AfterCorruption, ADifferentMachineStartsClean) {
  node.scan.different_machine = true;
  EXPECT_EQ(node.run().ready(), Tristate::yes);
}

TEST(Corruption, WithAPeerIsDroppedOnlyIfThatPeerProvesToBeAtFault) {
  const Subject rail{Check::fabric};
  const auto with = [&rail](const char* peer, Blame blame) {
    Finding finding(rail, corrupt()[1]);
    finding.peer = peer;
    finding.blame = blame;
    finding.accusers = {{peer}};
    return finding;
  };
  CorruptionLog log;
  log.add_suspicion(with("node1", Blame::undetermined), {});
  log.add_suspicion(with("node2", Blame::undetermined), {});
  EXPECT_TRUE(log.entries.empty());
  log.resolve_suspicions(rail, {"node1"});
  EXPECT_EQ(log.entries.at(0).finding.peer, "node2");
  log.resolve_suspicions(rail, {"node2"});
  EXPECT_EQ(log, CorruptionLog());
  Finding twice = with("node1", Blame::node);
  twice.accusers.push_back({"node2"});
  log.add(twice, {});
  log.add_suspicion(with("node1", Blame::undetermined), {});
  log.resolve_suspicions(rail, {"node1"});
  EXPECT_EQ(log.entries.at(0).finding.blame, Blame::node);
  log.resolve_suspicions(rail, {"node1", "node2"});
  EXPECT_EQ(log, CorruptionLog());
}

TEST(Corruption, IsPublishedWhileItsWorkerStillRuns) {
  Node node(1);
  node.run().worker = [](const StartTest&) { return std::optional<Round>(); };
  node.retest();
  node.scheduler->on_corruption(node.running.at(0).subject, corrupt()[1], node.now.time);
  node.act();
  EXPECT_EQ(node.published.reason, Reason::data_mismatch);
  node.restart();
  EXPECT_EQ(node.published.reason, Reason::data_mismatch);
}

TEST(Blame, HoldsBothPortsWhenTheirCardsAreSwapped) {
  Node node(2, {{"peers", "other"}});
  auto& nics = node.scan.inventory.nics;
  nics[0].nameplate.serial = "cut";
  nics[1].nameplate.serial = "whole";
  Observation cut = planted(Status::fail, Reason::no_answer);
  cut.blame = Blame::node;
  bool peers_busy = false;
  node.worker = [&](const StartTest& start) {
    if (!start.task.meets_peer) return node.round_of(start.task, good());
    if (peers_busy || Node::index_of(start.task) == 1) return Round{put_off(Reason::no_idle_peer)};
    return node.round_of(start.task, Observations{cut});
  };
  EXPECT_EQ(node.run().published.gpus.at(Node::gpu(1)).ready, Tristate::yes);
  peers_busy = true;
  std::swap(nics[0].nameplate, nics[1].nameplate);
  node.reboot();
  for (const auto& [address, gpu] : node.run().published.gpus) EXPECT_EQ(gpu.ready, Tristate::no);
}

}  // namespace
}  // namespace dmaready
