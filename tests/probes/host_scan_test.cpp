#include "probes/host_scan.h"

#include <format>

#include <gtest/gtest.h>

#include "probes/nic/nics.h"
#include "tests/rigs/small_host.h"

namespace dmaready {
namespace {

HostScan scan_of(const Tree& host, const NodeMemory& memory = {}) {
  return HostScanner({}).scan_host(host.root(), memory);
}

TEST(HostScan, ASelectorIsAnIdOnlyWhereThatNamesOneNode) {
  const SmallHost host(2);
  host.add_kfd_node(10, 1, 1, 0xa1);
  Inventory inventory = scan_of(host).inventory;
  EXPECT_EQ(inventory.gpus.at(0).selector, "GPU-00000000000000a0");
  EXPECT_EQ(inventory.gpus.at(1).selector, "1");
  EXPECT_EQ(inventory.gpus.at(1).partitions.size(), 2U);
  host.remove("/dev/dri/renderD900");
  EXPECT_EQ(scan_of(host).inventory.gpus.at(1).selector, "0");
}

TEST(HostScan, AnNvidiaGpuIsSelectedByItsUuid) {
  const SmallHost host;
  host.write(SmallHost::gpu(0) + "/vendor", "0x10de");
  host.remove(SmallHost::gpu(0) + "/driver");
  host.link(SmallHost::gpu(0) + "/driver", "../drivers/nvidia");
  host.write("/proc/driver/nvidia/gpus/0000:04:00.0/information",
             "GPU UUID: \t GPU-12ab\nVideo BIOS: \t ??.??\n");
  const Gpu gpu = scan_of(host).inventory.gpus.at(0);
  EXPECT_EQ(gpu.selector, "GPU-12ab");
  EXPECT_FALSE(gpu.versions.contains("firmware"));
}

TEST(HostScan, TrafficIsReadFromADriversOwnCountersToo) {
  for (const char* name : {"bytes", "rdma_ucast_bytes"}) {
    const SmallHost host;
    host.write(std::format("{}/ports/1/hw_counters/tx_{}", SmallHost::nic(0), name), "10");
    host.write(std::format("{}/ports/1/hw_counters/rx_{}", SmallHost::nic(0), name), "5");
    EXPECT_EQ(read_port_traffic_bytes(host.root(), scan_of(host).inventory.nics.at(0), 1), 15U) << name;
  }
}

TEST(HostScan, ConditionsChangeWithThePortAndNotWithTraffic) {
  const SmallHost host;
  const auto conditions = [&] { return scan_of(host).inventory.nics.at(0).conditions; };
  Properties before = conditions();
  const std::string port = SmallHost::nic(0) + "/ports/1";
  host.write(port + "/counters/port_xmit_data", "10");
  host.write(port + "/counters/port_rcv_data", "5");
  EXPECT_EQ(conditions(), before);
  EXPECT_EQ(read_port_traffic_bytes(host.root(), scan_of(host).inventory.nics.at(0), 1), 60U);
  for (const auto& [file, text] :
       {std::pair("/state", "1: DOWN"), {"/rate", "10 Gb/sec"}, {"/gids/3", "fd00::1"}}) {
    host.write(port + file, text);
    EXPECT_NE(std::exchange(before, conditions()), conditions()) << file;
  }
  host.remove("/dev/infiniband/uverbs900");
  EXPECT_NE(conditions(), before);
}

TEST(HostScan, NothingThatWouldWakeASuspendedGpuIsOpened) {
  const SmallHost host;
  const std::set<std::string> waking = {
      "config",      "current_link_speed",       "current_link_width", "gpu_busy_percent", "max_link_width",
      "pp_dpm_pcie", "current_memory_partition", "pcie_replay_count",  "ras/umc_err_count"};
  for (const std::string& file : waking) host.write(SmallHost::gpu(0) + '/' + file, "1");
  host.write(SmallHost::gpu(0) + "/power/runtime_status", "suspended");
  std::set<std::string> opened;
  HostScanner({}).scan_host(HostRoot(host.path(), [&](const std::string& path, mode_t mode) {
    if ((mode & S_IRUSR) != 0) opened.insert(path);
  }));
  EXPECT_TRUE(opened.contains(SmallHost::gpu(0) + "/class"));
  for (const std::string& file : waking)
    EXPECT_FALSE(opened.contains(SmallHost::gpu(0) + '/' + file)) << file;
}

TEST(HostScan, SymbolsAreReadOnceABoot) {
  const SmallHost host;
  HostScanner scanner({});
  host.write("/proc/kallsyms", "0 T pci_p2pdma_distance_many\n0 T _etext\n");
  EXPECT_EQ(scanner.scan_host(host.root()).kernel.p2pdma, Tristate::yes);
  host.write("/proc/kallsyms", "0 T dma_pci_p2pdma_supported\n0 T _etext\n");
  EXPECT_EQ(scanner.scan_host(host.root()).kernel.p2pdma, Tristate::yes);
  host.write("/proc/sys/kernel/random/boot_id", "second");
  EXPECT_EQ(scanner.scan_host(host.root()).kernel.p2pdma, Tristate::no);
}

TEST(SelectGpu, TakesAnAddressOrAnIndexAndNothingElse) {
  const Inventory inventory = scan_of(SmallHost(2)).inventory;
  EXPECT_EQ(*select_gpu(inventory, "04:00.0"), inventory.gpus.data());
  EXPECT_EQ(*select_gpu(inventory, "1"), &inventory.gpus[1]);
  for (const char* id : {"", "2", "-1", "0x0", "1 ", "gpu0", "09:00.0"}) {
    const auto gpu = select_gpu(inventory, id);
    ASSERT_FALSE(gpu) << id;
    EXPECT_TRUE(gpu.error().message.ends_with("0 (0000:04:00.0), 1 (0001:04:00.0)"));
  }
}

}  // namespace
}  // namespace dmaready
