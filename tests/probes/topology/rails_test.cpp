#include <format>
#include <functional>

#include <gmock/gmock.h>

#include "tests/rigs/server.h"

namespace dmaready {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Function = Server::Function;
using NetworkPort = Server::NetworkPort;

std::string above(const std::string& path, int steps) {
  return steps == 0 ? path : above(path.substr(0, path.rfind('/')), steps - 1);
}

TEST(Rails, APortThatIsDownKeepsItsGpuBesideASibling) {
  Server server;
  const std::string shared = server.add_switch();
  for (int index = 0; index < 2; ++index) {
    server.add_gpu(server.add_bridge(shared));
    server.add_card(server.add_bridge(shared));
  }
  server.set(server.ports[0], &NetworkPort::up, false);
  EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic1"));
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic0"));
}

TEST(Rails, SecondPortsAreRailsIfMostAreUp) {
  for (const std::size_t down : {1, 4}) {
    Server server(4, 2);
    for (std::size_t card = 0; card < down; ++card)
      server.set(server.ports[2 * card + 1], &NetworkPort::up, false);
    EXPECT_EQ(server.rails().size(), down == 1 ? 8U : 4U);
    EXPECT_EQ(server.failed_preconditions().size(), down == 1 ? 1U : 0U);
  }
}

TEST(Rails, EachCardMayBeCabledOnAnotherPort) {
  Server server(2, 2);
  for (const int port : {0, 3}) server.set(server.ports[port], &NetworkPort::up, false);
  EXPECT_THAT(server.rails(), ElementsAre("nic1", "nic2"));
}

TEST(Rails, AFrontEndCardDoesNotStandInWhenTheRailsDriverIsNotLoaded) {
  Server server(2);
  server.add_card(server.add_bridge(), 2, 0, "0x16d7");
  for (const int port : {0, 1}) server.set(server.ports[port], &NetworkPort::has_rdma, false);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing " + server.ports[0].address(),
                                                         "fail device_missing " + server.ports[1].address()));
}

TEST(Rails, PlainEthernetCardsAreNoDeadRails) {
  Server server;
  for (int index = 0; index < 2; ++index) server.add_gpu("");
  server.add_card("");
  for (int index = 0; index < 2; ++index)
    server.set(server.add_card("", 1, 0, "0x16d7"), &NetworkPort::has_rdma, false);
  for (const NetworkPort& port : server.ports) server.write(port.path + "/max_link_speed", "8.0 GT/s PCIe");
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(Rails, NeitherAFrontEndNorAStorageCardStandsInForOneThatIsGone) {
  Server server(4);
  server.add_card(server.add_bridge(above(server.gpus[0].path, 2)), 2, 0, "0x16d7");
  server.add_card(server.add_bridge());
  server.set(server.ports[0], &Function::present, false);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing " + server.gpus[0].address()));
  EXPECT_THAT(server.rails(), ElementsAre("nic1", "nic2", "nic3"));
}

TEST(Rails, AGpuThatIsPlacedUnlikeTheOthersMayUseAFartherCard) {
  Server server(3);
  server.add_gpu(server.add_bridge());
  server.add_card(server.add_bridge());
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic1", "nic2", "nic3"));
}

TEST(Rails, ACardOnASwitchOfItsOwnIsARailOnlyIfAGpuLooksToBeMissing) {
  Server server(8);
  server.add_card(server.add_bridge(server.add_switch()));
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.memory = {};
  server.set(server.gpus[2], &Function::present, false);
  EXPECT_THAT(server.failed_preconditions(), testing::Contains("fail device_missing nic2"));
  server.options.expected_gpus = 7;
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(Rails, AServerMayBeBuiltOfTwoKinds) {
  Server server(4);
  for (const int port : {2, 3}) {
    server.ports[port].gigabits = 200;
    server.set(server.ports[port], &NetworkPort::model, "0x1750");
  }
  EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic1", "nic2", "nic3"));
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(Rails, ASlowPortFailsAndKeepsItsExpectation) {
  Server server(2);
  server.set(server.ports[1], &NetworkPort::gigabits, 200);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_slow nic1"));
  const Pair pair = server.scan().pairs.at(1);
  EXPECT_EQ(pair.expected_bytes_per_second, 50e9);
  EXPECT_EQ(pair.capacity_bytes_per_second, 25e9);
}

TEST(Rails, ADeclaredRateOverrulesTheOthers) {
  Server server(2);
  server.scan();
  server.set(server.ports[1], &NetworkPort::gigabits, 100);
  server.options.rail_bytes_per_second = 12.5e9;
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.options.rail_bytes_per_second = 100e9;
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_slow nic0", "fail port_slow nic1"));
}

TEST(Rails, DeclaredRailsAreAllTestedAndNoOthers) {
  Server server(2, 2);
  server.set(server.add_card(server.add_bridge()), &NetworkPort::up, false);
  server.options.rails = {"nic1", "eth_nic[34]"};
  EXPECT_THAT(server.rails(), ElementsAre("nic1", "nic4", "nic3"));
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic4"));
  server.options.rails = {"nothing*"};
  EXPECT_THAT(server.failed_preconditions(), testing::Each(testing::StartsWith("fail no_rdma_nic")));
  EXPECT_THAT(server.rails(), IsEmpty());
}

TEST(Rails, AnOpenPatternTakesACardThatHasLostItsName) {
  Server server(2);
  server.set(server.ports[1], &NetworkPort::has_rdma, false);
  server.options.rails = {"nic*"};
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing " + server.ports[1].address()));
}

TEST(Rails, ALinkThatWasSetDownIsSkippedUnlessItsCableDiedFirst) {
  Server server(1);
  NetworkPort& port = server.ports[0];
  server.scan();
  server.set(port, &NetworkPort::set_down, true);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("skipped port_disabled nic0"));
  port.up = false;
  server.set(port, &NetworkPort::set_down, false);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic0"));
  server.set(port, &NetworkPort::set_down, true);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic0"));
  port.up = true;
  server.set(port, &NetworkPort::set_down, false);
  server.scan();
  server.set(port, &NetworkPort::set_down, true);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("skipped port_disabled nic0"));
}

TEST(Rails, APortThatStaysDownInsideAPodFails) {
  Server server(1);
  server.set(server.ports[0], &NetworkPort::up, false);
  server.remove(server.ports[0].interface());
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("skipped nic_in_use nic0"));
  EXPECT_THAT(server.failed_preconditions(Seconds(61)), ElementsAre("fail port_down nic0"));
}

NetworkPort& add_front_end(Server& server, const std::string& bridge) {
  NetworkPort& port = server.add_card(bridge, 1, 0, "0x16d7");
  server.set(port, &NetworkPort::gigabits, 25);
  server.write(port.path + "/max_link_speed", "8.0 GT/s PCIe");
  server.write(port.path + "/max_link_width", "8");
  return port;
}

NetworkPort& add_card_beside(Server& server, std::size_t gpu) {
  return server.add_card(server.add_bridge(above(server.gpus[gpu].path, 2)));
}

TEST(Rails, AWiderCardWithNoRdmaDeviceIsADeadRailHoweverFew) {
  Server server;
  for (int index = 0; index < 4; ++index) server.add_gpu(server.add_bridge());
  server.set(server.add_card(server.add_bridge()), &NetworkPort::has_rdma, false);
  add_front_end(server, server.add_bridge());
  EXPECT_THAT(server.failed_preconditions(),
              testing::Contains("fail device_missing " + server.ports[0].address()));
}

TEST(Rails, AFarNarrowerCardIsNoRailHoweverNear) {
  for (const bool rail_is_up : {false, true}) {
    Server server;
    const std::string shared = server.add_switch();
    for (int index = 0; index < 2; ++index) server.add_gpu(server.add_bridge(shared));
    server.set(server.add_card(server.add_bridge()), &NetworkPort::up, rail_is_up);
    server.set(add_front_end(server, server.add_bridge(shared)), &NetworkPort::up, !rail_is_up);
    EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic0"));
    EXPECT_EQ(server.failed_preconditions().empty(), rail_is_up);
  }
}

TEST(Rails, OlderRailsAreNotRuledOutByOneNewCard) {
  Server server(2);
  for (const NetworkPort& port : server.ports) server.write(port.path + "/max_link_speed", "8.0 GT/s PCIe");
  server.add_card(server.add_bridge(), 1, 0, "0x1750");
  EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic1"));
}

TEST(Rails, DeclaringThemHidesNoneThatIsMissing) {
  using Patterns = std::vector<std::string>;
  for (const Patterns& rails :
       {Patterns{"nic*"}, Patterns{"nic[0-3]"}, Patterns{"nic0", "nic1", "nic2", "nic3"}}) {
    Server server(4);
    server.options.rails = rails;
    EXPECT_THAT(server.failed_preconditions(), IsEmpty());
    for (bool NetworkPort::* member :
         std::vector<bool NetworkPort::*>{&NetworkPort::present, &NetworkPort::has_rdma}) {
      server.memory = {};
      server.set(server.ports[2], member, false);
      EXPECT_THAT(server.failed_preconditions(), ElementsAre(testing::StartsWith("fail device_missing")))
          << rails[0];
      server.set(server.ports[2], member, true);
    }
    server.memory = {};
    server.set(server.ports[2], &NetworkPort::in_pod, true);
    EXPECT_THAT(server.failed_preconditions(), testing::Each(testing::StartsWith("skipped"))) << rails[0];
  }
}

TEST(Rails, APatternMayLeaveOutAGpusOwnCard) {
  Server server(4);
  server.options.rails = {"nic[0-2]", "other*"};
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(Rails, AFasterStorageNicDisplacesNone) {
  for (const int pairs : {2, 4}) {
    Server server(pairs);
    for (NetworkPort& port : server.ports) server.set(port, &NetworkPort::gigabits, 200);
    // Two GPUs are too few to show the usual rate, so there it takes memory.
    if (pairs == 2) server.scan();
    add_card_beside(server, 0);
    EXPECT_THAT(server.failed_preconditions(), IsEmpty());
    server.set(server.ports[0], &NetworkPort::up, false);
    EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic0"));
  }
}

TEST(Rails, AnUncabledCardDoesNotEndSharing) {
  Server server(3);
  for (const int gpu : {0, 1, 2}) server.add_gpu(server.add_bridge(above(server.gpus[gpu].path, 2)));
  server.scan();
  server.set(add_card_beside(server, 0), &NetworkPort::up, false);
  server.reboot();
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.memory = {};
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic3"));
  server.memory = NodeMemory::make_reset();
  for (int pass = 0; pass < 2; ++pass) EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(Rails, APortIsNotKeptForComingUpFirstInABoot) {
  Server server(4, 2);
  server.set_booting(true);
  for (NetworkPort& port : server.ports) server.set(port, &NetworkPort::up, port.name == "nic1");
  server.scan();
  for (const int port : {0, 2, 4, 6}) server.set(server.ports[port], &NetworkPort::up, true);
  server.set_booting(false);
  EXPECT_THAT(server.rails(), ElementsAre("nic0", "nic2", "nic4", "nic6"));
}

TEST(Rails, ANamedPairDoesNotFollowItsNameToALesserCard) {
  Server server(1);
  NetworkPort& front = add_front_end(server, server.add_bridge());
  server.options.pairs = {{*PciAddress::parse(server.gpus[0].address()), "nic0"}};
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.set(server.ports[0], &Function::present, false);
  server.remove("/sys/class/infiniband/nic1");
  server.set(front, &NetworkPort::name, "nic0");
  server.reboot();
  for (int pass = 0; pass < 2; ++pass)
    EXPECT_THAT(server.failed_preconditions(), testing::Contains(testing::StartsWith("fail device_missing")));
}

TEST(Bandwidth, ACardCappedBelowItsLikeCardsKeepsTheirExpectation) {
  Server server(2);
  const auto warnings = [&] {
    return std::ranges::count(server.scan().findings, Reason::link_too_slow, &Finding::get_reason);
  };
  server.write(server.ports[1].path + "/max_link_speed", "8.0 GT/s PCIe");
  EXPECT_EQ(server.scan().pairs.at(1).expected_bytes_per_second, 50e9);
  EXPECT_EQ(warnings(), 1);
  server.write(server.ports[0].path + "/max_link_speed", "8.0 GT/s PCIe");
  EXPECT_NEAR(*server.scan().pairs.at(1).expected_bytes_per_second, 13.4e9, 0.1e9);
  EXPECT_EQ(warnings(), 0);
}

TEST(Bandwidth, IsBoundedByTheDevicesThemselvesButNotByTheirSlots) {
  Server server(1);
  const auto warns = [&] {
    return std::ranges::contains(server.scan().findings, Reason::link_too_slow, &Finding::get_reason);
  };
  const auto pair = [&] { return server.scan().pairs.at(0); };
  server.write(above(server.gpus[0].path, 2) + "/max_link_speed", "16.0 GT/s PCIe");
  EXPECT_EQ(pair().expected_bytes_per_second, 50e9);
  EXPECT_NEAR(*pair().capacity_bytes_per_second, 26.8e9, 0.1e9);
  EXPECT_TRUE(warns());

  server.write(server.gpus[0].path + "/max_link_width", "8");
  EXPECT_NEAR(*pair().expected_bytes_per_second, 26.8e9, 0.1e9);
  EXPECT_FALSE(warns());
}

TEST(Bandwidth, CapacityFallsWithAFaultyLinkButNotWithASleepyGpu) {
  Server server(1);
  const auto capacity = [&] { return *server.scan().pairs.at(0).capacity_bytes_per_second; };
  server.write(server.gpus[0].path + "/current_link_speed", "2.5 GT/s PCIe");
  EXPECT_EQ(capacity(), 50e9);
  server.write(server.gpus[0].path + "/power/runtime_status", "suspended");
  EXPECT_EQ(capacity(), 50e9);
  server.write(above(server.gpus[0].path, 2) + "/current_link_width", "1");
  EXPECT_NEAR(capacity(), 3.3e9, 0.1e9);
}

TEST(Bandwidth, AHypervisorsBridgeLimitsNothing) {
  Server server(1);
  const std::string port = above(server.ports[0].path, 1);
  server.write(port + "/vendor", "0x1b36");
  server.write(port + "/max_link_width", "1");
  EXPECT_EQ(server.scan().pairs.at(0).capacity_bytes_per_second, 50e9);
}

TEST(Watch, SeesAPortOrAGpuGoAndComeBack) {
  Server server(2);
  const std::string config = server.gpus[0].path + "/config";
  const std::vector<std::function<void(bool)>> changes = {
      [&](bool well) { server.set(server.ports[1], &NetworkPort::up, well); },
      [&](bool well) { server.set(server.ports[1], &NetworkPort::has_rdma, well); },
      [&](bool well) { server.set(server.gpus[1], &Function::present, well); },
      [&](bool well) { server.write(config, std::string(64, well ? '\0' : '\xff')); }};
  for (const auto& change : changes) {
    for (const bool well : {false, true}) {
      const HostScan scan = server.scan();
      EXPECT_EQ(scan.failed_preconditions.empty(), !well);
      EXPECT_FALSE(has_changed(server.root(), scan));
      change(well);
      EXPECT_TRUE(has_changed(server.root(), scan));
    }
  }
  // A GPU that has gone to sleep is left alone, and a virtual function's ids are always all ones.
  const HostScan scan = server.scan();
  server.write(config, std::string(4, '\xff') + std::string(60, '\0'));
  EXPECT_FALSE(has_changed(server.root(), scan));
  server.write(server.gpus[0].path + "/power/runtime_status", "suspended");
  server.write(config, std::string(64, '\xff'));
  EXPECT_FALSE(has_changed(server.root(), scan));
}

TEST(Versions, EveryModuleOnThePathShows) {
  Server server(1);
  server.link(server.ports[0].path + "/driver", "../drivers/bnxt_en");
  const auto facts = [&] {
    const Inventory inventory = server.scan().inventory;
    return std::vector{inventory.gpus[0].versions, inventory.gpus[0].conditions, inventory.nics[0].versions,
                       inventory.nics[0].conditions};
  };
  auto before = facts();
  for (const char* module :
       {"amdgpu", "bnxt_en", "bnxt_re", "ib_core", "ib_uverbs", "nvidia_peermem", "nvidia_fs"}) {
    for (const char* file : {"srcversion", "version"}) {
      server.write(std::format("/sys/module/{}/{}", module, file), file);
      EXPECT_NE(std::exchange(before, facts()), facts()) << module;
    }
  }
  server.remove("/sys/class/infiniband/nic0");
  server.set(server.ports[0], &NetworkPort::name, "renamed");
  EXPECT_EQ(facts(), before);
}

}  // namespace
}  // namespace dmaready
