#include <algorithm>

#include <gmock/gmock.h>

#include "tests/rigs/server.h"

namespace dmaready {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using NetworkPort = Server::NetworkPort;

TEST(RailState, ACardThatFallsOffTheBusInsideAPodFails) {
  Server server(1);
  server.scan();
  server.set(server.ports[0], &NetworkPort::in_pod, true);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("skipped nic_in_use nic0"));
  server.write(server.ports[0].path + "/config", std::string(64, '\xff'));
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail device_missing nic0"));
}

TEST(RailState, ALostLinkIsForgottenAtAReboot) {
  Server server(1);
  server.scan();
  server.set(server.ports[0], &NetworkPort::up, false);
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("fail port_down nic0"));
  server.set(server.ports[0], &NetworkPort::set_down, true);
  server.reboot();
  EXPECT_THAT(server.failed_preconditions(), ElementsAre("skipped port_disabled nic0"));
}

TEST(RailState, TheKernelsFallbackRateIsNeitherRememberedNorCompared) {
  for (const int gigabits : {50, 400}) {
    Server server(2);
    for (NetworkPort& port : server.ports) server.set(port, &NetworkPort::gigabits, gigabits);
    if (gigabits == 400) server.scan();
    server.write(server.ports[0].interface() + "/speed", "-1");
    EXPECT_THAT(server.failed_preconditions(), IsEmpty());
    server.put(server.ports[0]);
    EXPECT_THAT(server.failed_preconditions(), IsEmpty());
  }
}

TEST(RailState, AnMtuThatShortensPacketsWarnsEvenOnMostRails) {
  for (const auto& [majority_mtu, rest, warnings] :
       {std::tuple(1500, 9000, 5), {9000, 9216, 0}, {1500, 1500, 0}}) {
    Server server(8);
    for (std::size_t index = 0; index < 8; ++index)
      server.write(server.ports[index].interface() + "/mtu", std::to_string(index < 5 ? majority_mtu : rest));
    EXPECT_EQ(std::ranges::count(server.scan().findings, Reason::mtu_smaller, &Finding::get_reason),
              warnings);
  }
}

}  // namespace
}  // namespace dmaready
