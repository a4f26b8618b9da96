#include <format>

#include "probes/checks/checks.h"
#include "probes/pci/pci.h"
#include "probes/pci/pci_config.h"

namespace dmaready {

Findings check_iommu(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    std::vector<const PciDevice*> devices = {&route.gpu->pci};
    if (route.get_card() != nullptr) devices.push_back(route.get_card());
    for (const PciDevice* device : devices) {
      const std::string file = std::format("/sys/bus/pci/devices/{}/iommu_group/type", device->address);
      const std::string type = host.root.read_value(file).value_or("");
      if (!type.starts_with("DMA")) continue;
      // With ATS the NIC keeps the translations itself, and the IOMMU costs it little.
      if (route.get_card() != nullptr && has_ats_on(read_config(host.root, route.get_card()->path))) break;
      found.push_back(make_finding(route.make_pair_subject(), Status::warn, Reason::iommu_translated,
                                   std::format("{} is {}", file, type)));
    }
  }
  return found;
}

}  // namespace dmaready
