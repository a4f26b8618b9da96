#include "daemon/workers/pods/allocations.h"

#include <format>

#include <gmock/gmock.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

struct Allocations : testing::Test {
  Tree tree;
  Gpu gpu{.pci = {.address = {0, 0xc5}, .path = "/sys/devices/gpu"},
          .partitions = {{.render_minor = 128}, {.render_minor = 129}}};

  // The first word of the answer: "allocated", "cannot" or "free".
  std::string given(std::string_view resource, std::string_view id) const {
    const auto answer =
        find_pod_holding(tree.root(), gpu, std::format("jobs/a\t{}\t{}\nend\n", resource, id));
    return answer ? answer->message.substr(0, answer->message.find(' ')) : "free";
  }
};

TEST_F(Allocations, APciAddressNamesOneGpuUnderAnyResource) {
  EXPECT_EQ(given("amd.com/gpu", "0000:c5:00.0"), "allocated");
  EXPECT_EQ(given("example.com/vfio", "0000:C5:00.0"), "allocated");
  EXPECT_EQ(given("amd.com/gpu", "0000:05:00.0"), "free");
}

TEST_F(Allocations, APartitionMakesItsWholeGpuBusy) {
  tree.make_directory("/sys/devices/platform/amdgpu_xcp_0/drm/renderD129");
  tree.make_directory("/sys/devices/platform/amdgpu_xcp_7/drm/renderD137");
  EXPECT_EQ(given("amd.com/cpx_nps4", "amdgpu_xcp_0"), "allocated");
  EXPECT_EQ(given("amd.com/cpx_nps4", "amdgpu_xcp_7"), "free");
  EXPECT_EQ(given("amd.com/cpx_nps4", "amdgpu_xcp_9"), "cannot");
}

TEST_F(Allocations, ADraDeviceIsFoundByItsRenderNode) {
  EXPECT_EQ(given("gpu.amd.com", "gpu-1-129"), "allocated");
  EXPECT_EQ(given("gpu.amd.com", "gpu-9-137"), "free");
  EXPECT_EQ(given("gpu.amd.com", "new-scheme"), "cannot");
}

TEST_F(Allocations, AnAutomaticPartitionIsFoundByItsGpusPlaceOnTheBus) {
  EXPECT_EQ(given("gpu.amd.com", "gpu-0-cpx-nps4"), "cannot");
  for (const char* name : {"0000:e5:00.0", "0000:05:00.0", "0000:c5:00.0", "module"})
    tree.make_directory(std::format("/sys/bus/pci/drivers/amdgpu/{}", name));
  EXPECT_EQ(given("gpu.amd.com", "gpu-0-cpx-nps4"), "free");
  EXPECT_EQ(given("gpu.amd.com", "gpu-1-cpx-nps4"), "allocated");
  EXPECT_EQ(given("gpu.amd.com", "gpu-2-spx-nps1"), "free");
  EXPECT_EQ(given("gpu.amd.com", "gpu-3-spx-nps1"), "cannot");
}

TEST_F(Allocations, OtherDevicesAreNoJob) {
  EXPECT_EQ(given("rdma/shared", "0"), "free");
  EXPECT_EQ(given("amd.com/vnic", "ionic_0"), "free");
  EXPECT_EQ(given("nvidia.com/gpu", "GPU-1"), "free");
  EXPECT_EQ(given("amd.com/gpu", "0"), "cannot");
}

TEST_F(Allocations, NvidiaGpusGoByUuidOrDeviceMinor) {
  gpu.vendor = GpuVendor::nvidia;
  EXPECT_EQ(given("nvidia.com/gpu", "GPU-aa"), "cannot");
  tree.write("/proc/driver/nvidia/gpus/0000:c5:00.0/information",
             "GPU UUID: \t GPU-aa\nDevice Minor: \t 3\n");
  EXPECT_EQ(given("nvidia.com/gpu", "GPU-aa::2"), "allocated");
  EXPECT_EQ(given("nvidia.com/gpu", "GPU-aab"), "free");
  EXPECT_EQ(given("gpu.nvidia.com", "gpu-3-mig-1g10gb-19-0"), "allocated");
  EXPECT_EQ(given("gpu.nvidia.com", "gpu-2"), "free");
  EXPECT_EQ(given("nvidia.com/mig-1g.10gb", "MIG-bb"), "cannot");
}

TEST_F(Allocations, NoCutOfAnAnswerReadsAsFree) {
  const std::string_view answer = "jobs/end\trdma/shared\tend\njobs/b\tamd.com/gpu\t0000:c5:00.0\nend\n";
  for (std::size_t length = 0; length <= answer.size(); ++length) {
    EXPECT_TRUE(find_pod_holding(tree.root(), gpu, answer.substr(0, length))) << length;
  }
  EXPECT_THAT(find_pod_holding(tree.root(), gpu, answer)->message, testing::HasSubstr("pod jobs/b"));
  EXPECT_FALSE(find_pod_holding(tree.root(), gpu, "end\n"));
}

}  // namespace
}  // namespace dmaready
