#include <sys/stat.h>

#include <gmock/gmock.h>

#include "tests/rigs/server.h"

namespace dmaready {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using NetworkPort = Server::NetworkPort;

std::optional<std::uint64_t> counter(const HostScan& scan, std::string_view name) {
  const auto found = std::ranges::find(scan.counters, name, &HostCounter::name);
  return found == scan.counters.end() ? std::nullopt : std::optional(found->value);
}

bool has(const Findings& findings, Reason reason) {
  return std::ranges::contains(findings, reason, &Finding::get_reason);
}

TEST(Counters, EveryDriversNameGivesTheSameCounterAndNoVerdict) {
  for (const char* file : {"req_transport_retries_exceeded", "max_retry_exceeded", "req_tx_retry_excd_err",
                           "retry_exceeded_err"}) {
    Server server(1);
    for (const std::uint64_t value : {3, 9000000}) {
      server.write(server.ports[0].directory() + "/hw_counters/" + file, std::to_string(value));
      const HostScan scan = server.scan();
      EXPECT_EQ(counter(scan, "retries_exceeded"), value) << file;
      EXPECT_TRUE(scan.failed_preconditions.empty() && !has(scan.findings, Reason::error_storm));
    }
  }
}

TEST(Counters, ANewUncorrectableErrorFailsItsGpuUntilARebootOrForget) {
  for (const bool by_reboot : {true, false}) {
    Server server(2);
    const std::string file = server.gpus[1].path + "/ras/umc_err_count";
    const auto failure = ElementsAre("fail uncorrectable_error " + server.gpus[1].address());
    server.write(file, "ue: 2\nce: 0\n");
    EXPECT_THAT(server.failed_preconditions(), IsEmpty());
    EXPECT_TRUE(has(server.scan().suspects, Reason::past_errors));
    server.write(file, "ue: 3\nce: 0\n");
    EXPECT_THAT(server.failed_preconditions(), failure);
    for (const char* later : {"Query currently inaccessible\n", "ue: 0\nce: 0\n"}) {
      server.write(file, later);
      EXPECT_THAT(server.failed_preconditions(Seconds(86400)), failure);
    }
    if (by_reboot) server.reboot();
    if (!by_reboot) server.memory = NodeMemory::make_reset();
    EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  }
}

TEST(Counters, AFatalErrorOnAnyBridgeOfThePathFails) {
  for (int steps = 0; steps < 4; ++steps) {
    Server server(2);
    std::string device = server.ports[0].path;
    for (int step = 0; step < steps; ++step) device.erase(device.rfind('/'));
    server.write(device + "/aer_dev_fatal", "DLP 0\nTOTAL_ERR_FATAL 0\n");
    server.scan();
    server.write(device + "/aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 1\n");
    const HostScan scan = server.scan();
    ASSERT_EQ(scan.failed_preconditions.size(), 1U);
    EXPECT_EQ(scan.failed_preconditions[0].gpu->to_string(), server.gpus[0].address());
    EXPECT_THAT(scan.failed_preconditions[0].problem.message,
                testing::HasSubstr(device.substr(device.rfind('/'))));
    EXPECT_EQ(std::ranges::count(scan.counters, "pcie_fatal", &HostCounter::name), 1);
  }
}

TEST(Counters, AStormWarnsForAnHourButATrickleOrAResetDoesNot) {
  Server server(1);
  const auto warns_at = [&](int value, double seconds_later) {
    server.write(server.ports[0].interface() + "/statistics/rx_crc_errors", std::to_string(value));
    return has(server.scan(Seconds(seconds_later)).findings, Reason::error_storm);
  };
  EXPECT_FALSE(warns_at(50000, 30));
  EXPECT_FALSE(warns_at(50500, 86400));
  EXPECT_FALSE(warns_at(10, 30));
  EXPECT_FALSE(warns_at(80, 600));
  EXPECT_TRUE(warns_at(150, 600));
  EXPECT_TRUE(warns_at(150, 3000));
  EXPECT_FALSE(warns_at(150, 700));
}

TEST(Counters, ThreeFlapsInAnHourFailForThatHourAndEachCountsOnce) {
  for (const auto& [by_state, by_counter] : {std::pair(true, false), {false, true}, {true, true}}) {
    Server server(1);
    NetworkPort& port = server.ports[0];
    for (std::uint64_t flaps = 0; flaps <= 3; ++flaps) {
      if (by_state && flaps > 0) {
        server.set(port, &NetworkPort::up, false);
        server.scan();
        server.set(port, &NetworkPort::up, true);
      }
      if (by_counter) server.write(port.directory() + "/counters/link_downed", std::to_string(7 + flaps));
      const HostScan scan = server.scan();
      EXPECT_EQ(counter(scan, "flaps"), flaps);
      EXPECT_EQ(scan.failed_preconditions.size(), flaps / 3);
    }
    EXPECT_THAT(server.failed_preconditions(Seconds(3000)), ElementsAre("fail port_flapping nic0"));
    EXPECT_THAT(server.failed_preconditions(Seconds(600)), IsEmpty());
  }
}

TEST(Counters, ABootAnAdministratorOrAPodExplainsFlaps) {
  Server server(1);
  NetworkPort& port = server.ports[0];
  int downs = 0;
  const auto flap = [&](bool NetworkPort::* cause, bool value) {
    for (int round = 0; round < 8; ++round) {
      server.set(port, cause, (round % 2 == 0) == value);
      if (!port.in_pod) server.write(port.interface() + "/carrier_down_count", std::to_string(++downs));
      server.scan();
    }
  };
  server.set_booting(true);
  flap(&NetworkPort::up, false);
  server.set_booting(false);
  flap(&NetworkPort::set_down, true);
  flap(&NetworkPort::in_pod, true);
  EXPECT_EQ(counter(server.scan(), "flaps"), 0U);
}

TEST(Counters, AnUncorrectableErrorAfterAResetFails) {
  Server server(1);
  const std::string file = server.gpus[0].path + "/ras/umc_err_count";
  server.write(file, "ue: 2\nce: 0\n");
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.write(file, "ue: 1\nce: 0\n");
  EXPECT_THAT(server.failed_preconditions(),
              ElementsAre("fail uncorrectable_error " + server.gpus[0].address()));
}

TEST(Counters, AFatalErrorBetweenARebootAndTheFirstPassFails) {
  Server server(1);
  server.write(server.gpus[0].path + "/ras/umc_err_count", "ue: 2\nce: 0\n");
  server.scan();
  server.reboot();
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  server.reboot();
  server.write(server.gpus[0].path + "/aer_dev_fatal", "TOTAL_ERR_FATAL 3\n");
  EXPECT_THAT(server.failed_preconditions(),
              ElementsAre("fail uncorrectable_error " + server.gpus[0].address()));
  server.memory = NodeMemory::make_reset();
  EXPECT_THAT(server.failed_preconditions(), IsEmpty());
}

TEST(Counters, ErrorsOfALinkThatTrainsDuringBootAreNoStorm) {
  Server server(1);
  for (const int errors : {0, 500, 1000}) {
    server.set_booting(errors < 1000);
    server.write(server.ports[0].directory() + "/counters/symbol_error", std::to_string(errors));
    EXPECT_EQ(has(server.scan().findings, Reason::error_storm), errors == 1000);
  }
}

TEST(Counters, APodExplainsOnlyAFewFlapsNearAHandover) {
  for (const double seconds : {1, 200}) {
    Server server(1);
    NetworkPort& port = server.ports[0];
    int downs = 0;
    const auto flap = [&](double later) {
      server.write(port.directory() + "/counters/link_downed", std::to_string(++downs));
      return server.scan(Seconds(later));
    };
    for (int pod = 0; pod < 4; ++pod) {
      server.put(port);
      flap(100);
      server.remove(port.interface());
      for (int step = 0; step < 2; ++step) flap(5);
      EXPECT_EQ(counter(flap(5), "flaps"), 0U);
    }
    for (int step = 0; step < 10; ++step) flap(seconds);
    EXPECT_THAT(server.failed_preconditions(), testing::Contains("fail port_flapping nic0"));
  }
}

TEST(Counters, EveryMemberOfABondWarnsAndNoneFails) {
  for (const std::string bad : {"eth_nic0", "second"}) {
    Server server(1);
    const std::string bond = "/sys/devices/virtual/net/bond0";
    server.write(bond + "/bonding/slaves", "eth_nic0 second");
    server.link(server.ports[0].interface() + "/master", bond);
    server.link("/sys/class/net/eth_nic0", server.ports[0].interface());
    server.write("/sys/class/net/second/speed", "400000");
    const std::string member = bad == "second" ? "/sys/class/net/second" : server.ports[0].interface();
    for (const bool broken : {false, true}) {
      server.write(member + "/speed", broken ? "25000" : "400000");
      server.write(member + "/carrier_down_count", broken ? "20" : "0");
      server.write(member + "/statistics/rx_crc_errors", broken ? "1000000" : "0");
      const HostScan scan = server.scan();
      EXPECT_TRUE(scan.failed_preconditions.empty()) << bad;
      for (const Reason reason : {Reason::port_slow, Reason::port_flapping, Reason::error_storm})
        EXPECT_EQ(has(scan.findings, reason), broken) << bad << " " << get_name(reason);
    }
  }
}

TEST(Counters, OneThatCannotBeReadIsNoFaultAndIsLeftAloneForAWhile) {
  Server server(1);
  const std::string gpu = server.gpus[0].path;
  const std::string refusing = server.ports[0].directory() + "/counters/symbol_error";
  server.write(refusing, "N/A (no PMA)\n");
  server.write(server.ports[0].directory() + "/hw_counters/rx_rdma_cnp_pkts", "18446744073709551615\n");
  for (const char* file : {"/xgmi_error", "/pcie_bw"}) server.write(gpu + file, "1");
  std::map<std::string, int> opened;
  HostScanner scanner({});
  for (int pass = 0; pass < 16; ++pass) {
    const HostRoot root(server.path(), [&](const std::string& path, mode_t mode) {
      opened[path] += (mode & S_IRUSR) != 0 ? 1 : 0;
    });
    const HostScan scan = scanner.scan_host(root, {}, {Uptime(Seconds(30.0 * pass)), {}});
    EXPECT_TRUE(scan.failed_preconditions.empty() && !counter(scan, "symbol_errors") &&
                !counter(scan, "congestion_notices"));
  }
  EXPECT_EQ(opened[refusing], 4);
  EXPECT_EQ(opened[gpu + "/xgmi_error"] + opened[gpu + "/pcie_bw"], 0);
}

}  // namespace
}  // namespace dmaready
