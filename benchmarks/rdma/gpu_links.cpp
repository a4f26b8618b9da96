#include "benchmarks/rdma/gpu_links.h"

#include <algorithm>
#include <format>
#include <utility>
#include <vector>

#include "probes/pci/pci.h"

namespace dmaready {
namespace {

// Shares of a link's usual payload rate. No packet size carries the first; from the second up, the link is
// what holds the traffic back.
constexpr double kMaxLinkRate = 1.2;
constexpr double kSaturated = 0.7;

double get_link_capacity(const LinkState& link) { return compute_payload_bytes_per_second(link.now); }

}  // namespace

GpuLinks::GpuLinks(const HostRoot& root, PciAddress gpu) : root_(root) {
  const auto entry = root.resolve(std::format("/sys/bus/pci/devices/{}", gpu));
  if (entry) gpu_ = read_pci_device(root, entry->path);
}

void GpuLinks::sample() {
  if (!gpu_) return;
  PciPath path = PciPath::from_gpu(root_, *gpu_);
  for (std::size_t index = 0; index < std::min(path.links.size(), best_.links.size()); ++index) {
    if (get_link_capacity(best_.links[index]) > get_link_capacity(path.links[index]))
      path.links[index] = best_.links[index];
  }
  best_ = std::move(path);
}

bool GpuLinks::is_bottleneck(const LinkState& link, double bytes_per_second) const {
  const LinkRate& now = link.now;
  const bool slow =
      now.gigatransfers < std::min(link.port_most.gigatransfers, link.device_most.gigatransfers);
  const bool narrow = now.lanes > 0 && now.lanes < std::min(link.port_most.lanes, link.device_most.lanes);
  // Traffic that the link could not have carried shows that it slowed only afterwards.
  if ((!slow && !narrow) || bytes_per_second > get_link_capacity(link) * kMaxLinkRate) return false;
  const auto states = link.own && gpu_ ? read_link_power_states(root_, *gpu_) : std::vector<LinkRate>();
  const bool saves_power =
      (!slow || std::ranges::contains(states, now.gigatransfers, &LinkRate::gigatransfers)) &&
      (!narrow || std::ranges::contains(states, now.lanes, &LinkRate::lanes));
  return !saves_power || bytes_per_second >= get_link_capacity(link) * kSaturated;
}

std::optional<Problem> GpuLinks::find_link_bottleneck(double bytes_per_second) const {
  const LinkState* worst = nullptr;
  for (const LinkState& link : best_.links) {
    if (is_bottleneck(link, bytes_per_second) &&
        (worst == nullptr || get_link_capacity(link) < get_link_capacity(*worst)))
      worst = &link;
  }
  if (worst == nullptr) return std::nullopt;
  const LinkRate maximum = worst->get_max_rate();
  return Problem{
      Status::warn, Reason::link_downtrained,
      std::format("under load, the link from {} to {} ran at {:g} GT/s x{}; both ends can do {:g} GT/s x{}",
                  get_last_component(worst->ends.port), get_last_component(worst->ends.device),
                  worst->now.gigatransfers, worst->now.lanes, maximum.gigatransfers, maximum.lanes)};
}

}  // namespace dmaready
