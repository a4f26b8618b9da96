#include "probes/storage/mount_points.h"

#include <gtest/gtest.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

TEST(MountPoints, TheNewestMountOnTheNearestDirectoryCounts) {
  const Tree tree;
  tree.write("/mounts",
             "/dev/sda1 / ext4 rw 0 0\n"
             "/dev/sdb /host/my\\040data ext4 rw 0 0\n"
             "/dev/md0 /host/my\\040data xfs rw 0 0\n"
             "auto.net /net autofs rw 0 0\n");
  const MountPoints mounts(HostRoot("/host/"), (tree.path() + "/mounts").c_str());
  EXPECT_EQ(mounts.find_mount_above_host_path("/my data/scratch"), "xfs /dev/md0 on /host/my data");
  EXPECT_EQ(mounts.find_mount_above("/host/my database"), "ext4 /dev/sda1 on /");
  EXPECT_EQ(mounts.find_mount_above("/net/server"), std::nullopt);
  EXPECT_EQ(MountPoints().find_mount_above("/data"), std::nullopt);
}

}  // namespace
}  // namespace dmaready
