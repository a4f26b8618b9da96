#pragma once

// The objects of Dynamic Resource Allocation, to and from JSON. `prefix` ends in its slash.

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/kubernetes/client/api.h"
#include "daemon/kubernetes/client/node.h"

namespace dmaready {

// A label of our DeviceTaintRules, under the prefix. A Node's name can be too long for a label.
inline constexpr const char* kRuleOwnerLabel = "node-uid";

struct DeviceSelector {
  std::string driver;
  std::string pool;
  std::string device;  // empty for the whole pool

  auto operator<=>(const DeviceSelector&) const = default;
};

// A GPU, or a partition of one, that a ResourceSlice offers.
struct OfferedGpu {
  DeviceSelector id;
  std::optional<PciAddress> address;
};

struct DeviceRule {
  std::string name;
  DeviceSelector selector;
};

ApiResult<std::vector<OfferedGpu>> read_offered_gpus(std::string_view slices);
ApiResult<std::vector<DeviceRule>> read_device_rules(std::string_view rules);

std::string make_device_rule_object(const std::string& api_version, const NodeView& node,
                                    const DeviceSelector& selector, const std::string& prefix);

}  // namespace dmaready
