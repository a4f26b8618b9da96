#include "probes/storage/volume.h"

#include <sys/sysmacros.h>

#include <gtest/gtest.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

TEST(Volume, FindsTheMountAndItsOptions) {
  const Tree tree;
  tree.write("/mountinfo",
             "20 1 259:1 / / rw - btrfs /dev/nvme0n1p1 rw\n"
             "21 20 259:2 /sub /my\\040data rw shared:1 - ext4 /dev/nvme0n1p2 rw,nodata=x,data=journal\n"
             "not a mount\n"
             "22 20 0:50 / /net rw - nfs4 server:/ rw,mountproto=tcp,proto=rdma\n");
  const auto find = [&](const char* directory, dev_t device) {
    return find_mount(tree.path() + "/mountinfo", directory, device).value_or(Mount{});
  };
  EXPECT_EQ(find("/my data/x", makedev(259, 2)).journal_mode, "journal");
  EXPECT_EQ(find("/net", makedev(0, 50)).protocol, "rdma");
  EXPECT_EQ(find(tree.path().c_str(), makedev(0, 77)).filesystem, "btrfs");
  EXPECT_FALSE(find_mount(tree.path() + "/absent", "/", 0));
}

TEST(Volume, GivesThePathInsideTheFilesystemThroughABindMount) {
  const Tree tree;
  tree.write("/mountinfo",
             "20 1 0:40 / / rw - overlay overlay rw\n"
             "21 20 259:1 /mnt/unmounted /data0 rw - ext4 /dev/nvme0n1p1 rw\n"
             "22 20 259:2 / /data rw - xfs /dev/nvme1n1 rw\n"
             "23 20 259:2 /elsewhere /other rw - xfs /dev/nvme1n1 rw\n"
             "24 20 259:3 / /over/hidden rw - xfs /dev/nvme2n1 rw\n"
             "25 20 259:4 / /over rw - xfs /dev/nvme3n1 rw\n");
  const auto path_of = [&](const char* directory, unsigned minor) {
    return find_mount(tree.path() + "/mountinfo", directory, makedev(259, minor)).value().path_in_filesystem;
  };
  EXPECT_EQ(path_of("/data0", 1), "/mnt/unmounted");
  EXPECT_EQ(path_of("/data0/scratch", 1), "/mnt/unmounted/scratch");
  EXPECT_EQ(path_of("/data", 2), "/");
  EXPECT_EQ(path_of("/data/a/b", 2), "/a/b");
  EXPECT_EQ(path_of("/over/hidden", 4), "/hidden");
}

TEST(Volume, KeepsAReserveThatGrowsWithTheVolumeUpToALimit) {
  constexpr std::uint64_t kGib = 1 << 30;
  const auto fits = [](std::uint64_t total, std::uint64_t free) {
    return Volume{.total_bytes = total * kGib, .free_bytes = free * kGib}.has_room_for(kGib);
  };
  EXPECT_TRUE(fits(100, 6));
  EXPECT_FALSE(fits(100, 5));
  EXPECT_FALSE(fits(100, 0));
  EXPECT_TRUE(fits(30000, 17));
  EXPECT_TRUE(fits(0, 0));
}

TEST(Volume, RefusesWhatIsNoDirectory) {
  const Tree tree;
  tree.write("/file", "");
  EXPECT_EQ(probe_volume(tree.root(), tree.path() + "/file").error().code, ENOTDIR);
  EXPECT_EQ(probe_volume(tree.root(), tree.path() + "/absent").error().code, ENOENT);
}

}  // namespace
}  // namespace dmaready
