
#include <format>

#include "core/base/join.h"
#include "probes/checks/checks.h"
#include "probes/pci/pci.h"
#include "probes/pci/pci_config.h"

namespace dmaready {
namespace {

// The lowest bridge above both devices, and every one between it and either of them.
std::vector<std::string> find_bridges_between(const PciDevice& gpu, const PciDevice& nic) {
  const auto shared = static_cast<std::ptrdiff_t>(get_shared_bridges(gpu, nic));
  const auto gpu_chain = get_pci_chain(gpu);
  const auto nic_chain = get_pci_chain(nic);
  std::vector<std::string> bridges(gpu_chain.begin() + shared - 1, gpu_chain.end() - 1);
  bridges.insert(bridges.end(), nic_chain.begin() + shared, nic_chain.end() - 1);
  return bridges;
}

}  // namespace

// Only a pair below one switch has a short path to lose: any other crosses the root complex regardless.
Findings check_acs(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    if (route.get_card() == nullptr || route.pair->distance != Distance::same_switch) continue;
    std::vector<std::string> redirecting;
    std::vector<std::string> addresses;
    std::string unreadable;
    bool translated_go_direct = true;
    bool in_virtual_machine = false;
    for (const std::string& bridge : find_bridges_between(route.gpu->pci, *route.get_card())) {
      if (is_asleep(host.root, bridge)) continue;
      const std::string_view address = get_last_component(bridge);
      const auto config = host.root.read(std::format("/sys/bus/pci/devices/{}/config", address), 4096);
      const auto control = config ? find_acs_control(*config) : std::nullopt;
      if (control && (*control & kAcsRedirectBits) != 0) {
        redirecting.push_back(std::format("bridge {} has ACS control word {:#06x}", address, *control));
        addresses.emplace_back(address);
        translated_go_direct = translated_go_direct && (*control & kAcsDirectTranslated) != 0;
        in_virtual_machine = in_virtual_machine || is_emulated_bridge(host.root, bridge);
      } else if (!control && unreadable.empty()) {
        unreadable =
            config ? std::format("/sys/bus/pci/devices/{}/config gives {} bytes and no extended capabilities",
                                 address, config->size())
                   : config.error().message;
      }
    }
    const bool has_ats = !redirecting.empty() && has_ats_on(read_config(host.root, route.get_card()->path));
    if (!redirecting.empty() && !(has_ats && translated_go_direct)) {
      // Where ACS keeps guests apart, it must stay on.
      const bool is_meant =
          has_ats || translated_go_direct || in_virtual_machine || route.get_card()->virtual_function;
      found.push_back(make_finding(
          route.make_pair_subject(), Status::warn, Reason::acs_redirect, join_strings(redirecting, "; "),
          is_meant ? "Keep ACS, and turn on both ATS in the NIC and Direct Translated P2P in these bridges."
                   : std::format("Turn ACS off in the firmware, or boot with pci=disable_acs_redir={}",
                                 join_strings(addresses, ";"))));
    }
    if (!unreadable.empty()) {
      found.push_back(
          make_finding(route.make_pair_subject(), Status::unknown, Reason::acs_unreadable, unreadable));
    }
  }
  return found;
}

}  // namespace dmaready
