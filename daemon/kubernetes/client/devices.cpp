#include "daemon/kubernetes/client/devices.h"

#include "daemon/kubernetes/client/reply.h"

namespace dmaready {
namespace {

// Device names hold numbers that change at boot. Drivers have called the address by each of these names.
std::optional<PciAddress> find_pci_address(const Json& attributes) {
  for (const char* name : {"parentPciAddr", "resource.kubernetes.io/pciBusID", "pciBusID", "pciAddr"}) {
    if (auto address = PciAddress::parse(get_text_member(get_member(attributes, name), "string")))
      return address;
  }
  return std::nullopt;
}

}  // namespace

ApiResult<std::vector<OfferedGpu>> read_offered_gpus(std::string_view slices) {
  return read_reply(slices, [](const Json& list) {
    std::vector<OfferedGpu> gpus;
    for (const Json& slice : list.at("items")) {
      const Json& spec = slice.at("spec");
      const auto driver = get_text_member(spec, "driver");
      if (driver != "gpu.amd.com" && driver != "gpu.nvidia.com") continue;
      for (const Json& device : get_member(spec, "devices")) {
        // Kubernetes 1.33's v1alpha3 has one more level.
        const Json& details = device.contains("basic") ? device["basic"] : device;
        gpus.push_back({{driver, get_text_member(spec.at("pool"), "name"), get_text_member(device, "name")},
                        find_pci_address(get_member(details, "attributes"))});
      }
    }
    return gpus;
  });
}

ApiResult<std::vector<DeviceRule>> read_device_rules(std::string_view rules) {
  return read_reply(rules, [](const Json& list) {
    std::vector<DeviceRule> found;
    for (const Json& rule : list.at("items")) {
      const Json& selector = get_member(rule.at("spec"), "deviceSelector");
      found.push_back({get_text_member(rule.at("metadata"), "name"),
                       {get_text_member(selector, "driver"), get_text_member(selector, "pool"),
                        get_text_member(selector, "device")}});
    }
    return found;
  });
}

std::string make_device_rule_object(const std::string& api_version, const NodeView& node,
                                    const DeviceSelector& selector, const std::string& prefix) {
  Json rule{{"apiVersion", api_version}, {"kind", "DeviceTaintRule"}};
  Json& metadata = rule["metadata"];
  metadata["generateName"] = "dmaready-" + (selector.device.empty() ? "all" : selector.device) + "-";
  metadata["labels"][prefix + kRuleOwnerLabel] = node.uid;
  // The rule goes when its Node does.
  metadata["ownerReferences"][0] = {
      {"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid}};
  Json& spec = rule["spec"];
  spec["taint"] = {{"key", prefix + kNotReadyTaint}, {"effect", "NoSchedule"}};
  spec["deviceSelector"] = {{"driver", selector.driver}, {"pool", selector.pool}};
  if (!selector.device.empty()) spec["deviceSelector"]["device"] = selector.device;
  return to_text(rule);
}

}  // namespace dmaready
