
#include <format>

#include "core/base/join.h"
#include "probes/checks/checks.h"
#include "probes/pci/pci.h"
#include "probes/pci/pci_config.h"

namespace dmaready {
namespace {
constexpr int kUsualReadRequestBytes = 512;
}  // namespace

Findings suspect_nic_settings(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    // A virtual function's register is blank: its parent's applies.
    if (route.get_card() == nullptr || route.get_card()->virtual_function) continue;
    const auto control = find_device_control(read_config(host.root, route.get_card()->path, 256));
    std::vector<std::string> observed;
    if (control && !control->relaxed_ordering) observed.emplace_back("relaxed ordering off");
    if (control && control->read_request_bytes < kUsualReadRequestBytes)
      observed.push_back(std::format("a read request size of {} bytes", control->read_request_bytes));
    if (observed.empty()) continue;
    found.push_back(make_finding(route.make_pair_subject(), Status::warn, Reason::nic_pcie_settings,
                                 std::format("the PCIe Device Control register of {} has {}",
                                             route.get_card()->address, join_strings(observed, " and "))));
  }
  return found;
}

}  // namespace dmaready
