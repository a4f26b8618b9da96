#include "daemon/transfers/fabric/sessions/peer_resolver.h"

#include <gmock/gmock.h>

namespace dmaready {
namespace {

TEST(PeerResolver, ANameServerThatIsDownCostsOneLookUpAndNoPeer) {
  Uptime now;
  bool is_down = true;
  const auto resolve = [&](const ListenAddress& name) -> Result<std::vector<PeerAddress>> {
    if (!is_down) return std::vector<PeerAddress>{{name.host, 1}};
    now += Seconds(10);
    return make_error("cannot find '{}'", name.host);
  };
  PeerResolver resolver({{"node1"}, {"node2"}, {"node3"}}, resolve, [&now] { return now; });
  EXPECT_EQ(resolver.get_peers().error().message, "cannot find 'node1'");

  for (const bool down : {false, true}) {
    is_down = down;
    const Uptime began = now += PeerResolver::kAddressTtl;
    EXPECT_EQ(resolver.get_peers().value()->size(), 3);
    EXPECT_EQ(now - began, Seconds(down ? 10 : 0));
  }
}

}  // namespace
}  // namespace dmaready
