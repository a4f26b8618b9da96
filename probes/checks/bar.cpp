#include "probes/checks/bar.h"

#include <algorithm>
#include <format>

#include "probes/checks/checks.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kLegacyAperture = 256 << 20;

struct Bar {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  std::uint64_t get_bytes() const { return end - start + 1; }
};

// Each line of `resource` is a BAR's start, end and flags. VRAM is behind AMD's first and NVIDIA's second.
std::optional<Bar> find_vram_bar(const HostRoot& root, const PciDevice& gpu, GpuVendor vendor) {
  const std::string text = root.read(gpu.path + "/resource").value_or("");
  auto lines = split(text, '\n');
  lines.resize(vendor == GpuVendor::amd ? 1 : 6);
  std::optional<Bar> largest;
  for (const std::string_view line : lines) {
    auto words = split(line, ' ');
    words.resize(2);
    const auto start = parse_number<std::uint64_t>(words[0], 16);
    const auto end = parse_number<std::uint64_t>(words[1], 16);
    if (start && end && *end > *start && (!largest || *end - *start >= largest->get_bytes()))
      largest = {*start, *end};
  }
  return largest;
}

}  // namespace

std::string format_small_bar_evidence(const HostRoot& root, const PciDevice& gpu, GpuVendor vendor) {
  const std::string directory = "/sys/bus/pci/devices/" + gpu.address.to_string();
  const auto total = root.read_number<std::uint64_t>(directory + "/mem_info_vram_total");
  const auto visible = root.read_number<std::uint64_t>(directory + "/mem_info_vis_vram_total");
  // The driver knows best: an APU, or a GPU on the processor's xGMI, shows its memory without the BAR.
  if (visible && total) {
    if (*visible >= *total) return {};
    return std::format("{}/mem_info_vis_vram_total is {} of {}", directory, format_bytes(*visible),
                       format_bytes(*total));
  }
  const auto bar = find_vram_bar(root, gpu, vendor);
  if (bar && (total ? bar->get_bytes() < *total : bar->get_bytes() <= kLegacyAperture)) {
    return std::format("{}/resource shows a {} BAR{}", directory, format_bytes(bar->get_bytes()),
                       total ? std::format(" for {} of VRAM", format_bytes(*total)) : "");
  }
  return {};
}

Findings check_bar(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    const std::string evidence = format_small_bar_evidence(host.root, route.gpu->pci, route.gpu->vendor);
    if (!evidence.empty())
      found.push_back(make_finding(route.make_pair_subject(), Status::warn, Reason::small_bar, evidence));
  }
  return found;
}

// An IOMMU that translates can map any address into the NIC's range, but not for traffic that stays on a
// switch.
Findings suspect_bar_reach(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    if (route.get_card() == nullptr) continue;
    const int bits = host.root.read_number<int>(route.get_card()->path + "/dma_mask_bits").value_or(0);
    if (bits <= 0 || bits >= 64) continue;
    const auto bar = find_vram_bar(host.root, route.gpu->pci, route.gpu->vendor);
    if (!bar || bar->end >> bits == 0) continue;
    const bool translated =
        host.root.read_value(route.get_card()->path + "/iommu_group/type").value_or("").starts_with("DMA");
    if (translated && route.pair->distance != Distance::same_switch) continue;
    found.push_back(
        make_finding(route.make_pair_subject(), Status::warn, Reason::bar_out_of_reach,
                     std::format("the GPU's BAR is at {:#x} to {:#x}, beyond the {}-bit DMA mask of {}",
                                 bar->start, bar->end, bits, route.get_card()->address)));
  }
  return found;
}

}  // namespace dmaready
