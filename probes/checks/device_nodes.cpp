#include <format>

#include "probes/checks/checks.h"
#include "probes/gpu/gpus.h"
#include "probes/host/device_node.h"

namespace dmaready {

Findings check_device_nodes(const Readings& host) {
  Findings found;
  const auto require = [&](const Subject& about, const std::string& node) {
    if (const auto refusal = find_node_refusal(host.root, node)) {
      found.push_back(make_finding(about, Status::fail, Reason::device_not_accessible, *refusal));
    }
  };
  std::set<GpuVendor> vendors;
  for (const Route& route : host.routes) {
    if (route.gpu->has_driver) {
      if (vendors.insert(route.gpu->vendor).second) require({}, get_shared_node(route.gpu->vendor));
      for (const std::string& node : get_gpu_nodes(host.root, *route.gpu))
        require(route.make_gpu_subject(), node);
    }
    if (route.get_nic() == nullptr) continue;
    const auto node = host.hardware.verbs_nodes.find(route.get_nic()->name);
    if (node != host.hardware.verbs_nodes.end()) {
      require(route.make_pair_subject(), node->second);
      continue;
    }
    found.emplace_back(
        route.make_pair_subject(),
        Problem(host.hardware.downgrade_while_booting(Status::fail), Reason::device_not_accessible,
                std::format("/sys/class/infiniband_verbs has no entry for {}", route.get_nic()->name),
                "Load the ib_uverbs module on the host.", Fault::host));
  }
  return found;
}

}  // namespace dmaready
