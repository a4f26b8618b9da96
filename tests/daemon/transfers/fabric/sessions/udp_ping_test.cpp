#include "daemon/transfers/fabric/sessions/udp_ping.h"

#include <sys/socket.h>

#include <gmock/gmock.h>

#include "core/base/descriptor.h"
#include "daemon/workers/addresses.h"

namespace dmaready {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(UdpPing, OnlyATargetThatAnswersFromItsOwnAddressCounts) {
  // A socket that takes the datagram plays a host that never answers.
  const Descriptor silent(::socket(AF_INET, SOCK_DGRAM, 0));
  const AddressList address = look_up("127.0.0.2", 0, AI_NUMERICHOST).value();
  ASSERT_EQ(::bind(silent.get(), address->ai_addr, address->ai_addrlen), 0);
  const std::uint16_t port = get_socket_address(silent.get(), ::getsockname).port;

  const std::vector<PingTarget> targets = {{"127.0.0.2"}, {"127.0.0.3"}, {"::1"}, {"localhost"}, {""}};
  EXPECT_THAT(ping_by_udp({"127.0.0.1", "lo", 9000}, targets, port, {}), ElementsAre("127.0.0.3"));
  EXPECT_THAT(ping_by_udp({"::1", "lo", 9000}, {{"::1"}}, port, {}), ElementsAre("::1"));
  EXPECT_THAT(ping_by_udp({"127.0.0.1", "no-such-rail", 9000}, targets, port, {}), IsEmpty());
}

}  // namespace
}  // namespace dmaready
