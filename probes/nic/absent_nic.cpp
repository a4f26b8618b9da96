#include "probes/nic/absent_nic.h"

#include <format>

#include "probes/host/device_node.h"
#include "probes/nic/nics.h"

namespace dmaready {

Problem explain_absent_nic(const HostRoot& root, const std::string& nic) {
  const std::string unlisted = std::format("ibv_get_device_list omits {}", nic);
  if (!root.exists("/sys/class/infiniband/" + nic)) {
    return {Status::fail, Reason::device_missing, unlisted + ", and so does /sys/class/infiniband"};
  }
  const std::string node = find_verbs_nodes(root)[nic];
  if (node.empty()) {
    return {Status::fail, Reason::device_not_accessible,
            unlisted + ", which has no entry in /sys/class/infiniband_verbs",
            "Load the ib_uverbs module on the host.", Fault::host};
  }
  if (const auto refusal = find_node_refusal(root, node)) {
    return {Status::fail, Reason::device_not_accessible, std::format("{}; {}", unlisted, *refusal)};
  }
  const std::string verbs = node.substr(node.rfind('/') + 1);
  const auto abi =
      root.read_value("/sys/class/infiniband_verbs/" + verbs + "/abi_version").value_or("unknown");
  return {Status::fail, Reason::provider_mismatch,
          std::format("{}, which the kernel has as {} with abi_version {}", unlisted, verbs, abi)};
}

}  // namespace dmaready
