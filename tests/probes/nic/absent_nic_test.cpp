#include "probes/nic/absent_nic.h"

#include <gmock/gmock.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

TEST(AbsentNic, NamesTheFirstThingThatIsMissing) {
  const Tree tree;
  const auto explain = [&] { return explain_absent_nic(tree.root(), "bnxt_re0"); };
  EXPECT_EQ(explain().reason, Reason::device_missing);

  tree.make_directory("/sys/class/infiniband/bnxt_re0");
  tree.write("/sys/class/infiniband_verbs/uverbs0/ibdev", "mlx5_0\n");
  EXPECT_THAT(explain().fix, testing::HasSubstr("ib_uverbs"));
  EXPECT_EQ(explain().fault, Fault::host);

  tree.write("/sys/class/infiniband_verbs/uverbs999/ibdev", "bnxt_re0\n");
  tree.write("/sys/class/infiniband_verbs/uverbs999/abi_version", "6\n");
  EXPECT_EQ(explain().reason, Reason::device_not_accessible);
  EXPECT_THAT(explain().message, testing::HasSubstr("/dev/infiniband/uverbs999"));

  tree.write("/dev/infiniband/uverbs999", "");
  EXPECT_EQ(explain().reason, Reason::provider_mismatch);
  EXPECT_THAT(explain().message, testing::HasSubstr("abi_version 6"));
}

}  // namespace
}  // namespace dmaready
