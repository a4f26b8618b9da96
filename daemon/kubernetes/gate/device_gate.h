#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/kubernetes/client/cluster.h"
#include "daemon/kubernetes/client/devices.h"

namespace dmaready {

// The devices that jobs must not be given. Pure.
std::set<DeviceSelector> find_devices_to_withhold(const GpuStates& gpus,
                                                  const std::vector<OfferedGpu>& offered);

// Keeps our DeviceTaintRules, in the newest version of that API which the server offers. Each call blocks.
class DeviceGate {
 public:
  explicit DeviceGate(Cluster& cluster) : cluster_(cluster) {}

  // Leaves a rule for each of the node's GPUs that is not ready, and no other. False, with the rules left as
  // they were, if one is not ready and no DRA driver offers the node's GPUs.
  ApiResult<bool> withhold(const NodeView& node, const GpuStates& gpus);

  // Each removes rules, of one Node or of all. A server that has no such API has none.
  ApiResult<> release(const NodeView& node);
  ApiResult<> release_all();

 private:
  // `version` is where to ask first, and becomes the one that answered.
  ApiResult<std::string> list(const char* resource, const std::string& query, std::string& version);
  ApiResult<std::vector<DeviceRule>> list_rules(const std::string& selector);
  std::string get_label(const NodeView& node) const;
  ApiResult<> release_labelled(const std::string& selector);
  ApiResult<> add(const NodeView& node, const DeviceSelector& selector);
  ApiResult<> remove(const DeviceRule& rule);

  Cluster& cluster_;
  std::string rules_version_;
  std::string slices_version_;
};

}  // namespace dmaready
