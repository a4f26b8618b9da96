#include "probes/nic/eviction.h"

#include <gtest/gtest.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

bool pinning_is_blamed(std::string_view kernel, std::string_view dkms, std::uint32_t vendor = 0x14e4) {
  const Tree tree;
  tree.write("/proc/sys/kernel/osrelease", kernel);
  if (!dkms.empty()) tree.write("/sys/module/amdgpu/version", dkms);
  return explain_eviction(tree.root(), vendor).has_value();
}

TEST(Eviction, BlamesPinningOnlyWithAnOldAmdgpuAndAPinningNic) {
  EXPECT_TRUE(pinning_is_blamed("6.8.0-45-generic", ""));
  EXPECT_TRUE(pinning_is_blamed("6.17.0", "6.14.5"));
  EXPECT_FALSE(pinning_is_blamed("6.15.0-rc1", ""));
  EXPECT_FALSE(pinning_is_blamed("6.8.0-45-generic", "6.14.14"));
  EXPECT_FALSE(pinning_is_blamed("6.8.0-45-generic", "", 0x02c9));
  EXPECT_FALSE(pinning_is_blamed("", ""));
}

}  // namespace
}  // namespace dmaready
