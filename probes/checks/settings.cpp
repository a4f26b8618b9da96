#include <algorithm>
#include <format>

#include "probes/checks/checks.h"

namespace dmaready {
namespace {

// A device that has died, or gone into a pod, is still known by what is remembered of it.
bool matches_a_device(const Readings& host, const std::string& pattern) {
  const auto address = PciAddress::parse(pattern);
  if (address && (host.hardware.find_gpu(*address) != nullptr ||
                  std::ranges::contains(host.memory.gpus, *address, &GpuMemory::address)))
    return true;
  return std::ranges::any_of(host.hardware.list_ports(),
                             [&](const CardPort* port) {
                               return matches_port(pattern, port->id, port->get_interface_name());
                             }) ||
         std::ranges::any_of(host.hardware.nics,
                             [&](const Nic& nic) { return matches_port(pattern, nic.get_port(1), ""); }) ||
         std::ranges::any_of(host.memory.rails, [&](const RailMemory& rail) {
           return matches_port(pattern, rail.port, rail.interface);
         });
}

}  // namespace

Findings check_settings(const Readings& host) {
  Findings found;
  if (host.hardware.booting || host.hardware.bus_error || host.hardware.nic_error) return found;
  for (const auto& [flag, patterns] :
       {std::pair("--exclude", &host.options.excluded), {"--rails", &host.options.rails}}) {
    for (const std::string& pattern : *patterns) {
      if (matches_a_device(host, pattern)) continue;
      found.push_back(
          make_finding({}, Status::warn, Reason::setting_unmatched,
                       std::format("{} '{}' matches no device on this node", flag, sanitize_text(pattern))));
    }
  }
  return found;
}

}  // namespace dmaready
