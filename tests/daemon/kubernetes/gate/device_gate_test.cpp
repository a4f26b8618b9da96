#include "daemon/kubernetes/gate/device_gate.h"

#include <gtest/gtest.h>

namespace dmaready {
namespace {

constexpr std::string_view kSlices = R"({"items": [
  {"spec": {"driver": "gpu.amd.com", "pool": {"name": "n"}, "devices": [
    {"name": "whole", "attributes": {"pciAddr": {"string": "0000:05:00.0"}}},
    {"name": "part-1", "attributes": {"parentPciAddr": {"string": "0000:06:00.0"}}},
    {"name": "part-2", "attributes": {"resource.kubernetes.io/pciBusID": {"string": "0000:06:00.0"}}},
    {"name": "of-1.33", "basic": {"attributes": {"pciAddr": {"string": "0000:07:00.0"}}}},
    {"name": "unplaced"}]}},
  {"spec": {"driver": "nic.example.com", "pool": {"name": "n"}, "devices": [{"name": "nic"}]}}]})";

std::string withheld_for(const GpuStates& gpus) {
  std::string names;
  for (const auto& selector : find_devices_to_withhold(gpus, read_offered_gpus(kSlices).value()))
    names += selector.driver + "/" + selector.device + " ";
  return names;
}

TEST(DeviceRules, CoverEveryPartitionOfAGpuAndAnyDeviceThatMightBeOne) {
  EXPECT_EQ(withheld_for({.not_ready = {*PciAddress::parse("06:00.0")}, .any_ready = true}),
            "gpu.amd.com/part-1 gpu.amd.com/part-2 gpu.amd.com/unplaced ");
  EXPECT_EQ(withheld_for({.any_ready = true}), "");
}

TEST(DeviceRules, CoverThePoolUntilTheDriverHasNamedEachPartitionOfAGpuThatIsNotReady) {
  const PciAddress whole = PciAddress::parse("05:00.0").value();
  const PciAddress halved = PciAddress::parse("06:00.0").value();
  const std::map<PciAddress, std::size_t> partitions = {{whole, 2}, {halved, 2}};
  EXPECT_EQ(withheld_for({.not_ready = {whole}, .any_ready = true, .partitions = partitions}),
            "gpu.amd.com/ ");
  EXPECT_EQ(withheld_for({.not_ready = {halved}, .any_ready = true, .partitions = partitions}),
            "gpu.amd.com/part-1 gpu.amd.com/part-2 gpu.amd.com/unplaced ");
}

TEST(DeviceRules, CoverThePoolWhileNoGpuIsReady) { EXPECT_EQ(withheld_for({}), "gpu.amd.com/ "); }

}  // namespace
}  // namespace dmaready
