#include "probes/storage/block_stack.h"

#include <sys/sysmacros.h>

#include <format>

#include <gmock/gmock.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

class BlockStackTest : public testing::Test {
 protected:
  std::string drive(int number, const char* transport = "pcie") const {
    const auto controller =
        std::format("/sys/devices/pci0000:00/0000:00:01.0/0000:0{0}:00.0/nvme/nvme{0}", number);
    tree_.write(controller + "/transport", transport);
    return directory(std::format("{}/nvme{}n1", controller, number));
  }

  std::string directory(std::string path) const {
    tree_.make_directory(path);
    return path;
  }

  std::string stacked(const std::string& name, const char* file, const char* value,
                      const std::vector<std::string>& members) const {
    const std::string path = "/sys/devices/virtual/block/" + name;
    tree_.write(path + file, value);
    for (const auto& member : members)
      tree_.link(path + "/slaves" + member.substr(member.rfind('/')), member);
    return path;
  }

  BlockStack stack_of(const std::string& top) const {
    tree_.remove("/sys/dev/block/9:9");
    tree_.link("/sys/dev/block/9:9", top);
    return read_block_stack(tree_.root(), makedev(9, 9));
  }

  Tree tree_;
};

TEST_F(BlockStackTest, WalksThroughLvmRaidAndPartitionsToTheDrives) {
  const auto partition = drive(1) + "/nvme1n1p2";
  tree_.write(partition + "/partition", "2");
  const auto raid = stacked("md0", "/md/level", "raid0", {partition, drive(2)});
  const auto stack = stack_of(stacked("dm-0", "/dm/uuid", "LVM-abc", {raid}));
  EXPECT_THAT(stack.layers, testing::ElementsAre("dm-0 is LVM", "md0 is MD raid0", "nvme1n1p2 is a partition",
                                                 "nvme2n1 is NVMe", "nvme1n1 is NVMe"));
  EXPECT_THAT(stack.barriers, testing::IsEmpty());
  EXPECT_EQ(stack.doubts.size(), 2U);
  ASSERT_EQ(stack.drives.size(), 2U);
  EXPECT_EQ(stack.drives[1].address.to_string(), "0000:01:00.0");
}

TEST_F(BlockStackTest, NamesABarrierAtAnyDepth) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {stacked("dm-1", "/dm/uuid", "CRYPT-LUKS2-abc", {drive(1)}), "dm-1 is dm-crypt"},
      {stacked("dm-2", "/dm/uuid", "mpath-abc", {drive(1)}), "dm-2 is a dm-multipath head"},
      {stacked("dm-3", "/dm/uuid", "", {drive(1)}), "dm-3 is a device-mapper target"},
      {stacked("md1", "/md/level", "raid6", {drive(1)}), "md1 is parity RAID"},
      {directory("/sys/devices/virtual/block/loop3"), "loop3 is a loop device"},
      {directory("/sys/devices/virtual/nvme-subsystem/nvme-subsys0/nvme0n1"),
       "nvme0n1 is an NVMe multipath head"},
      {drive(3, "tcp"), "nvme3n1 is NVMe over tcp"},
      {directory("/sys/devices/host0/block/sda"), "sda is not NVMe"},
  };
  for (int number = 10; const auto& [device, text] : cases) {
    const auto above = stacked(std::format("dm-{}", number++), "/dm/uuid", "LVM-abc", {device, drive(2)});
    for (const auto& top : {device, above}) {
      EXPECT_THAT(stack_of(top).barriers, testing::ElementsAre(testing::StartsWith(text)));
    }
  }
}

TEST_F(BlockStackTest, EndsOnACycle) {
  const auto top = stacked("dm-0", "/dm/uuid", "LVM-abc", {"/sys/devices/virtual/block/dm-0"});
  EXPECT_EQ(stack_of(top).layers.size(), 1U);
}

TEST_F(BlockStackTest, ClaimsNothingAboutADeviceThatSysfsLacks) {
  EXPECT_THAT(read_block_stack(tree_.root(), makedev(0, 30)).layers, testing::IsEmpty());
}

}  // namespace
}  // namespace dmaready
