#include "probes/pci/pci_path.h"

#include <algorithm>

#include "probes/host/host_root.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

constexpr int kLoadedPercent = 50;

// A GPU may slow its link while idle, and may enter any state that its power table lists.
bool is_saving_power(const HostRoot& root, const PciDevice& gpu, const LinkRate& now, bool slow,
                     bool narrow) {
  if (is_asleep(root, gpu.path)) return true;
  const auto states = read_link_power_states(root, gpu);
  if (narrow && !std::ranges::contains(states, now.lanes, &LinkRate::lanes)) return false;
  return !slow || std::ranges::contains(states, now.gigatransfers, &LinkRate::gigatransfers) ||
         root.read_number<int>(gpu.path + "/gpu_busy_percent").value_or(0) < kLoadedPercent;
}

PciPath read_path(const HostRoot& root, const PciDevice& device, bool of_gpu) {
  PciPath path{.of_gpu = of_gpu};
  bool own = true;
  for (const PciLink& ends : find_links_above(device)) {
    LinkState& link = path.links.emplace_back(LinkState{.ends = ends, .own = own});
    const auto vendor =
        ends.port.empty() ? std::nullopt : root.read_number<std::uint16_t>(ends.port + "/vendor", 16);
    // A hypervisor makes up the measurements of its bridges.
    const bool real_port = !ends.port.empty() && !is_emulated_bridge(root, ends.port);
    if (own || real_port) link.device_most = read_max_link_rate(root, ends.device);
    if (real_port) {
      link.port_most = read_max_link_rate(root, ends.port);
      link.now = read_current_link_rate(root, ends.device).limit_to(read_current_link_rate(root, ends.port));
    }
    const bool slow =
        link.now.gigatransfers > 0 &&
        link.now.gigatransfers < std::min(link.port_most.gigatransfers, link.device_most.gigatransfers);
    const bool narrow =
        link.now.lanes > 0 && link.now.lanes < std::min(link.port_most.lanes, link.device_most.lanes);
    link.downtrained =
        (slow || narrow) && !(of_gpu && own && is_saving_power(root, device, link.now, slow, narrow));
    // An AMD card has a switch of its own, so its slot is one link further up.
    own = own && of_gpu && vendor == kAmdGraphicsVendor;
  }
  return path;
}

}  // namespace

std::optional<double> select_lower_rate(std::optional<double> one, std::optional<double> other) {
  return one && other ? std::min(one, other) : std::max(one, other);
}

PciPath PciPath::from_gpu(const HostRoot& root, const PciDevice& gpu) { return read_path(root, gpu, true); }
PciPath PciPath::from_card(const HostRoot& root, const PciDevice& card) {
  return read_path(root, card, false);
}

std::optional<double> PciPath::get_own_bytes_per_second() const {
  std::optional<double> lowest;
  for (const LinkState& link : links) {
    if (link.own)
      lowest =
          select_lower_rate(lowest, to_optional_rate(compute_payload_bytes_per_second(link.device_most)));
  }
  return lowest;
}

std::optional<double> PciPath::get_capacity() const {
  std::optional<double> lowest;
  for (const LinkState& link : links) {
    if (of_gpu && link.own && !link.downtrained) continue;
    const LinkRate rate = link.downtrained ? link.now.limit_to(link.get_max_rate()) : link.get_max_rate();
    lowest = select_lower_rate(lowest, to_optional_rate(compute_payload_bytes_per_second(rate)));
  }
  return lowest;
}

}  // namespace dmaready
