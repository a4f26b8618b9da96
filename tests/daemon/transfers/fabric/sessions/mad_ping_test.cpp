#include "daemon/transfers/fabric/sessions/mad_ping.h"

#include <format>

#include <gmock/gmock.h>

#include "probes/nic/nics.h"
#include "tests/rigs/small_host.h"

namespace dmaready {
namespace {

RailAddress first_rails_address(const SmallHost& host, std::optional<int> gid_index = {}) {
  const Inventory inventory{.nics = find_nics(host.root()).value()};
  return describe_port(host.root(), inventory, inventory.nics.front().get_port(1), 0, gid_index).address;
}

TEST(MadPing, AnInfinibandPortIsKnownByItsLidAndGid) {
  const SmallHost host;
  host.write(SmallHost::nic(0) + "/ports/1/link_layer", "InfiniBand\n");
  host.write(SmallHost::nic(0) + "/ports/1/lid", "0x12a\n");
  const RailAddress address = first_rails_address(host);
  EXPECT_EQ(address.address, "fe80::1");
  EXPECT_EQ(address.lid, 0x12a);
  EXPECT_EQ(address.interface, "");
}

TEST(MadPing, ARocePortSendsFromItsRoutableGidUnlessOneIsChosen) {
  const SmallHost host;
  const std::string port = SmallHost::nic(0) + "/ports/1";
  host.write(port + "/link_layer", "Ethernet\n");
  for (const int index : {1, 2}) {
    host.write(std::format("{}/gids/{}", port, index), "0000:0000:0000:0000:0000:ffff:c000:0201\n");
    host.write(std::format("{}/gid_attrs/ndevs/{}", port, index), "rail0\n");
  }
  host.write(port + "/gid_attrs/types/1", "IB/RoCE v1\n");
  host.write(port + "/gid_attrs/types/2", "RoCE v2\n");
  EXPECT_EQ(first_rails_address(host).gid_index, 2);
  EXPECT_EQ(first_rails_address(host, 1).gid_index, 1);
  EXPECT_EQ(first_rails_address(host).address, "192.0.2.1");
}

TEST(MadPing, LeavesByThePortsOwnDeviceAndPartition) {
  const SmallHost host;
  const NicPort port{{}, "nic0", 1};
  EXPECT_FALSE(find_mad_source(host.root(), port, {}, {}));

  for (const auto& [name, number] : {std::pair("issm1", "1"), {"umad0", "2"}, {"umad1", "1"}}) {
    host.write(std::format("/sys/class/infiniband_mad/{}/ibdev", name), "nic0\n");
    host.write(std::format("/sys/class/infiniband_mad/{}/port", name), number);
  }
  int index = 0;
  for (const char* key : {"0x7fff\n", "0x8005\n", "0x8006\n"})
    host.write(std::format("{}/ports/1/pkeys/{}", SmallHost::nic(0), index++), key);
  const MadSource source = find_mad_source(host.root(), port, {}, {}).value();
  EXPECT_EQ(source.device, "/dev/infiniband/umad1");
  EXPECT_EQ(source.pkey_index, 1);
  EXPECT_EQ(find_mad_source(host.root(), port, {}, {.pkey = 6}).value().pkey_index, 2);
}

TEST(MadPing, NobodyAnswersThroughADeviceThatCannotSend) {
  EXPECT_THAT(ping_by_mad({"/dev/null"}, {{"192.0.2.2"}, {"fe80::2", 2}}, {}), testing::IsEmpty());
}

}  // namespace
}  // namespace dmaready
