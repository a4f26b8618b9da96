#include "probes/storage/direct_storage.h"

#include <sys/sysmacros.h>

#include <format>

#include <gmock/gmock.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

class DirectStorageTest : public testing::Test {
 protected:
  static constexpr const char* kGpuPath = "/sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0";
  static constexpr PciAddress kGpu{.bus = 1};

  DirectStorageTest() {
    tree_.link("/sys/bus/pci/devices/0000:01:00.0", kGpuPath);
    set("vendor", "0x1002");
    set("device", "0x74a1");
    tree_.make_directory("/sys/module/nvidia_fs");
  }

  void set(const char* file, const char* value) const {
    tree_.write(std::format("{}/{}", kGpuPath, file), value);
  }

  std::vector<std::string> causes(GpuVendor vendor = GpuVendor::amd) const {
    std::vector<std::string> texts;
    for (const auto& found : find_refusal_causes(tree_.root(), job_, {kGpu, vendor}, volume_, facts_)) {
      texts.push_back(
          std::format("{}{}: {}", get_name(found.reason), found.certain ? "" : "?", found.message));
    }
    return texts;
  }

  static auto only(const char* pattern) { return testing::ElementsAre(testing::ContainsRegex(pattern)); }

  Tree tree_;
  StorageJob job_{.p2pdma = Tristate::yes, .gpus_with_ais = {kGpu}};
  LibraryProperties facts_;
  Volume volume_{.device = makedev(259, 0), .mount = Mount{"xfs"}, .known_to_udev = true};
};

TEST_F(DirectStorageTest, JudgesFilesystemsAsEachLibraryDoes) {
  struct Case {
    Mount mount;
    bool amd;
    bool nvidia;
  };
  for (const auto& [mount, amd, nvidia] :
       {Case{{"xfs"}, true, true}, Case{{"ext4", "ordered"}, true, true}, Case{{"ext4"}, true, false},
        Case{{"ext4", "writeback"}}, Case{{"btrfs"}}, Case{{"overlay"}}, Case{{"nfs4", "", "tcp"}},
        Case{{"nfs", "", "rdma6"}, true, true}, Case{{"lustre"}, false, true}}) {
    volume_.mount = mount;
    EXPECT_EQ(causes().empty(), amd) << mount.filesystem;
    EXPECT_EQ(causes(GpuVendor::nvidia).empty(), nvidia) << mount.filesystem;
  }
}

TEST_F(DirectStorageTest, NeedsODirect) {
  facts_.takes_o_direct = false;
  EXPECT_THAT(causes(), only("^volume_ineligible: .*O_DIRECT"));
}

TEST_F(DirectStorageTest, OnlyCufileNeedsUdev) {
  volume_.known_to_udev = false;
  EXPECT_THAT(causes(), testing::IsEmpty());
  EXPECT_THAT(causes(GpuVendor::nvidia), only("^udev_data_missing: /run/udev/data/b259:0"));
}

TEST_F(DirectStorageTest, KnowsAVirtualFunctionInAGuestAndASmallBar) {
  set("device", "0x74b5");
  EXPECT_THAT(causes(), only("virtual function"));
  set("device", "0x74a1");
  set("mem_info_vram_total", "51539607552");
  set("mem_info_vis_vram_total", "268435456");
  EXPECT_THAT(causes(), only("256 MiB of 48 GiB"));
}

TEST_F(DirectStorageTest, IsSureOfADriverWithoutAisOnlyFromItsSymbols) {
  job_.gpus_with_ais.clear();
  EXPECT_THAT(causes(), only("^storage_bounced\\?"));
  tree_.write("/proc/kallsyms", "0 T _etext\n0 t __pfx_kfd_ais_rw_file\t[amdgpu]\n");
  EXPECT_THAT(causes(), only("^storage_bounced: amdgpu has no AIS"));
  tree_.write("/proc/kallsyms", "0 T _etext\n0 t kfd_ais_rw_file\t[amdgpu]\n");
  EXPECT_THAT(causes(), only("^storage_bounced\\?"));
}

TEST_F(DirectStorageTest, BlamesAHypervisorOrAnApuUnlessAisCameUp) {
  tree_.write("/proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu hypervisor lahf_lm\n");
  facts_.gpu_is_integrated = true;
  EXPECT_THAT(causes(), testing::IsEmpty());
  job_.gpus_with_ais.clear();
  EXPECT_THAT(causes(),
              testing::ElementsAre(testing::HasSubstr("APU"), testing::HasSubstr("hypervisor"), testing::_));
  tree_.write("/proc/cpuinfo", "model name\t: no hypervisor\nflags\t\t: fpu lahf_lm\n");
  facts_.gpu_is_integrated = false;
  EXPECT_THAT(causes(), only("capability bit"));
}

TEST_F(DirectStorageTest, CufileNeedsAnNvmeDriverThatKnowsNvidiaFs) {
  volume_.stack.drives = {{"nvme0n1", {.bus = 2}}};
  EXPECT_THAT(causes(GpuVendor::nvidia), testing::IsEmpty());
  tree_.write("/proc/driver/nvidia-fs/modules", "nvme_rdma: nvme_rdma_v1_register_nvfs_dma_ops()\n");
  EXPECT_THAT(causes(GpuVendor::nvidia), only("the nvme driver"));
  tree_.write("/proc/driver/nvidia-fs/modules", "nvme: nvme_v1_register_nvfs_dma_ops()\n");
  EXPECT_THAT(causes(GpuVendor::nvidia), testing::IsEmpty());
}

TEST_F(DirectStorageTest, CufileOverP2pdmaNeedsAStaticBarAndNoNvidiaFs) {
  facts_.cufile_uses_p2pdma = true;
  tree_.remove("/sys/module/nvidia_fs");
  tree_.write("/proc/driver/nvidia/params", "RegistryDwords: \"\"\n");
  EXPECT_THAT(causes(GpuVendor::nvidia), only("RMForceStaticBar1"));
  tree_.write("/proc/driver/nvidia/params",
              "RegistryDwords: \"RMForceStaticBar1=1;RmForceDisableIomapWC=1;\"\n");
  EXPECT_THAT(causes(GpuVendor::nvidia), testing::IsEmpty());
}

}  // namespace
}  // namespace dmaready
