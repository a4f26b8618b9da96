#include <gmock/gmock.h>

#include "tests/rigs/server.h"

namespace dmaready {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Function = Server::Function;
using NetworkPort = Server::NetworkPort;

TEST(NodeMemory, ALostGpuFailsThroughRebootsUntilItIsForgotten) {
  Server server(4);
  server.scan();
  server.set(server.gpus[3], &Function::present, false);
  const std::string missing = " device_missing " + server.gpus[3].address();
  server.set_booting(true);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail" + missing));
  server.reboot();
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("unknown" + missing));
  server.set_booting(false);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail" + missing));

  server.memory = {};
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing nic3"));
  server.memory = NodeMemory::make_reset();
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.reboot();
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(NodeMemory, NothingStandsInForALostRail) {
  Server server(1);
  server.add_card(server.add_bridge());
  server.scan();
  server.set(server.ports[0], &Function::present, false);
  server.reboot();
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing nic0"));
  EXPECT_THAT(server.rails(), ElementsAre("nic0"));
  server.memory = NodeMemory::make_reset();
  EXPECT_THAT(server.rails(), ElementsAre("nic1"));
}

TEST(NodeMemory, ALostCardFailsOnlyItsOwnGpuInAFlatMachine) {
  Server server;
  for (int index = 0; index < 8; ++index) {
    server.add_gpu("", index / 4);
    server.add_card("", 1, index / 4);
  }
  const auto before = server.rails();
  server.set(server.ports[1], &Function::present, false);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing nic1"));
  EXPECT_EQ(server.rails(), before);
}

TEST(NodeMemory, ForgetTakesAGpuWithoutItsCardAndASlowPort) {
  Server server(8);
  server.set(server.ports[1], &Function::present, false);
  server.set(server.ports[2], &NetworkPort::gigabits, 100);
  EXPECT_THAT(server.failed_preconditions(),
              ElementsAre("fail device_missing " + server.gpus[1].address(), "fail port_slow nic2"));
  server.memory = NodeMemory::make_reset();
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  EXPECT_EQ(server.rails().size(), 8U);
  server.set(server.ports[2], &NetworkPort::gigabits, 50);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_slow nic2"));
}

TEST(NodeMemory, RenumberedBusesAreNoLoss) {
  Server before(4);
  before.scan();
  Server after;
  after.add_bridge();
  for (int index = 0; index < 4; ++index) {
    const std::string above = after.add_switch();
    after.add_gpu(after.add_bridge(above));
    after.add_card(after.add_bridge(above));
  }
  after.reboot();
  for (const int gigabits : {400, 200}) {
    after.memory = before.memory;
    for (NetworkPort& port : after.ports) after.set(port, &NetworkPort::gigabits, gigabits);
    EXPECT_EQ(after.failed_preconditions().size(), gigabits == 400 ? 0U : 4U);
    EXPECT_EQ(after.memory.rails.size(), 4U);
    EXPECT_EQ(after.memory.gpus.size(), 4U);
  }
}

TEST(NodeMemory, BetterHardwareIsTakenAtOnceAndWorseIsNot) {
  Server server(4);
  server.scan();
  server.set(server.ports[0], &NetworkPort::gigabits, 800);
  server.ports[1].gigabits = 800;
  server.set(server.ports[1], &NetworkPort::model, "0x1780");
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic1", "nic2", "nic3"));
  server.set(server.ports[0], &NetworkPort::gigabits, 400);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_slow nic0"));
  server.set(server.ports[0], &NetworkPort::gigabits, 800);
  server.ports[2].gigabits = 100;
  server.set(server.ports[2], &NetworkPort::model, "0x16d7");
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing nic2"));
}

TEST(NodeMemory, ADifferentMachineIsTakenAtOnce) {
  Server before(4);
  before.write("/sys/class/dmi/id/product_uuid", "first-uuid");
  EXPECT_FALSE(before.scan().different_machine);
  EXPECT_THAT(Json(before.memory).dump(), testing::Not(testing::HasSubstr("first-uuid")));
  Server after(2);
  after.memory = before.memory;
  EXPECT_THAT(after.failed_preconditions(), testing::Not(IsEmpty()));
  after.write("/sys/class/dmi/id/product_uuid", "second-uuid");
  const HostScan scan = after.scan();
  EXPECT_TRUE(scan.different_machine && scan.failed_preconditions.empty());
}

TEST(NodeMemory, ANewSettingIsNoLoss) {
  const PciAddress gpu = *PciAddress::parse(Server(1).gpus[0].address());
  for (const ScanOptions& options : std::vector<ScanOptions>{{.excluded = {gpu.to_string()}},
                                                             {.excluded = {"nic0"}},
                                                             {.excluded = {"eth_nic0"}},
                                                             {.pairs = {{gpu, "nic1"}}},
                                                             {.rails = {"nic[1-3]"}}}) {
    for (const auto fault :
         {&NetworkPort::up, &NetworkPort::has_rdma, static_cast<bool NetworkPort::*>(&Function::present)}) {
      Server server(4);
      server.scan();
      server.set(server.ports[0], fault, false);
      server.options = options;
      EXPECT_THAT(server.failed_preconditions(), IsEmpty());
      EXPECT_THAT(server.failed_preconditions(), IsEmpty());
      EXPECT_THAT(server.rails(), testing::Not(testing::Contains("nic0")));
    }
  }
}

TEST(NodeMemory, AnExcludedGpuMayLeave) {
  Server server(4);
  server.scan();
  server.set(server.gpus[0], &Function::present, false);
  server.options.excluded = {server.gpus[0].address()};
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.options.excluded.clear();
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing " + server.gpus[0].address()));
}

TEST(NodeMemory, ANearerRailIsUsedAtOnce) {
  Server server(1);
  server.set(server.ports[0], &Function::present, false);
  NetworkPort& far = server.add_card(server.add_bridge());
  EXPECT_THAT(server.rails(), ElementsAre("nic1"));
  server.set(far, &NetworkPort::up, false);
  server.set(server.ports[0], &Function::present, true);
  EXPECT_THAT(server.rails(), ElementsAre("nic0"));
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(NodeMemory, ADeadCardDoesNotKeepANameThatAnotherHasTaken) {
  Server server(2);
  server.scan();
  server.set(server.ports[0], &NetworkPort::has_rdma, false);
  server.remove("/sys/class/infiniband/nic1");
  server.set(server.ports[1], &NetworkPort::name, "nic0");
  EXPECT_THAT(server.rails(), ElementsAre(server.ports[0].address(), "nic0"));
}

TEST(NodeMemory, RailsThatCannotBeListedAreUnknownAndNotLost) {
  Server server(2);
  server.scan();
  const NodeMemory before = server.memory;
  server.write("/sys/class/infiniband", "");
  EXPECT_THAT(
      server.failed_preconditions(),
      testing::AllOf(testing::SizeIs(3), testing::Each(testing::StartsWith("unknown topology_unreadable"))));
  EXPECT_EQ(server.memory.rails, before.rails);
}

TEST(NodeMemory, DoesNotChangeWhileTheNodeDoesNot) {
  Server server(2);
  server.write(server.gpus[0].path + "/aer_dev_correctable", "TOTAL_ERR_COR 1\n");
  server.write(server.ports[0].directory() + "/counters/link_downed", "1\n");
  server.scan();
  const NodeMemory before = server.memory;
  server.write(server.gpus[0].path + "/aer_dev_correctable", "TOTAL_ERR_COR 2\n");
  EXPECT_EQ(server.scan().memory, before);
}

TEST(NodeMemory, AReaderSkipsWhatItDoesNotKnow) {
  Server server(2);
  server.scan();
  Json stored = server.memory;
  stored["later"] = 1;
  stored["counters"] = 7;
  stored["gpus"].push_back({{"address", "nowhere"}});
  stored["rails"].push_back("text");
  stored["rails"][0]["later"] = true;
  stored["rails"][0]["lost_link"] = "maybe";
  EXPECT_EQ(stored.get<NodeMemory>(), server.memory);
  for (const Json& other : {Json(), Json(3), Json::array({1})})
    EXPECT_EQ(other.get<NodeMemory>(), NodeMemory());
}

TEST(NodeMemory, VersionOneStillKnowsItsGpusAndRails) {
  Server server(2);
  server.memory = migrate_node_memory({{"boot_id", "old"},
                                       {"gpus", {server.gpus[0].address(), server.gpus[1].address()}},
                                       {"pairs",
                                        {{{"gpu", server.gpus[0].address()},
                                          {"nic", "nic0"},
                                          {"port", 1},
                                          {"nic_address", server.ports[0].address()},
                                          {"distance", "switch"}}}}});
  const NodeMemory migrated = server.memory;
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.memory = migrated;
  server.set(server.gpus[1], &Function::present, false);
  server.set(server.ports[0], &Function::present, false);
  EXPECT_THAT(server.failed_preconditions(),
              ElementsAre("fail device_missing " + server.gpus[1].address(), "fail device_missing nic0"));
}

}  // namespace
}  // namespace dmaready
