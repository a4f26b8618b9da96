#include <algorithm>
#include <array>
#include <format>

#include "probes/checks/checks.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

constexpr std::uint16_t kIntelBridgeVendor = 0x8086;
// From pci_p2pdma_whitelist in Linux. The first allow only devices below one and the same host bridge.
constexpr auto kAllowedBelowOne = std::to_array<std::uint16_t>({0x3c00, 0x3c01, 0x2f00, 0x2f01});
constexpr auto kAllowedAnywhere =
    std::to_array<std::uint16_t>({0x2020, 0x2030, 0x2031, 0x2032, 0x2033, 0x09a2});

// The kernel judges a root bus by its first function.
std::optional<std::string> find_p2pdma_restriction(const HostRoot& root, const PciDevice& device,
                                                   bool below_one) {
  if (device.root_bus.empty()) return std::nullopt;
  const std::string first = device.root_bus.substr(3) + ":00.0";
  const auto vendor = root.read_number<std::uint16_t>("/sys/bus/pci/devices/" + first + "/vendor", 16);
  const auto model = root.read_number<std::uint16_t>("/sys/bus/pci/devices/" + first + "/device", 16);
  if (!vendor || !model || vendor == kAmdBridgeVendor) return std::nullopt;
  if (root.read_number<std::uint32_t>("/sys/bus/pci/devices/" + first + "/class", 16).value_or(0) >> 8 !=
      0x0600)
    return std::nullopt;
  const bool allowed = std::ranges::contains(kAllowedAnywhere, *model) ||
                       (below_one && std::ranges::contains(kAllowedBelowOne, *model));
  if (vendor == kIntelBridgeVendor && allowed) return std::nullopt;
  return std::format(
      "the pair shares no switch, and the host bridge {} ({:04x}:{:04x}) is not one that the kernel is known "
      "to allow for P2PDMA",
      first, *vendor, *model);
}

}  // namespace

Findings suspect_host_bridge(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    if (route.get_card() == nullptr || route.pair->distance == Distance::same_switch) continue;
    const bool below_one = route.gpu->pci.root_bus == route.get_card()->root_bus;
    auto observed = find_p2pdma_restriction(host.root, route.gpu->pci, below_one);
    if (!observed) observed = find_p2pdma_restriction(host.root, *route.get_card(), below_one);
    if (observed)
      found.push_back(
          make_finding(route.make_pair_subject(), Status::warn, Reason::host_bridge_unsupported, *observed));
  }
  return found;
}

}  // namespace dmaready
