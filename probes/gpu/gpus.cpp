#include "probes/gpu/gpus.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>

#include "probes/gpu/kfd.h"
#include "probes/host/device_node.h"
#include "probes/host/sysfs.h"

namespace dmaready {
namespace {

constexpr std::uint16_t kVgaClass = 0x0300;
constexpr std::uint16_t kAmdProcessorVendor = 0x1022;
constexpr std::uint64_t kMaxDisplayMemory = 2ULL << 30;
// Rage XL, Radeon 7000 and ES1000: the console chips of older servers.
constexpr auto kConsoleChips = std::to_array<std::uint16_t>({0x4752, 0x5159, 0x515a, 0x515e, 0x5969});

// The "Name: value" lines that NVIDIA's driver keeps for a GPU. It shows what it cannot tell as "??".
Properties read_nvidia_information(const HostRoot& root, const PciDevice& pci) {
  Properties fields;
  if (is_asleep(root, pci.path)) return fields;
  const std::string text =
      root.read(std::format("/proc/driver/nvidia/gpus/{}/information", pci.address)).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto colon = line.find(':');
    if (colon == std::string_view::npos || line.contains('?')) continue;
    fields[std::string(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return fields;
}

void describe_gpu(const HostRoot& root, Gpu& gpu) {
  if (gpu.vendor == GpuVendor::nvidia) {
    Properties fields = read_nvidia_information(root, gpu.pci);
    gpu.selector = fields["GPU UUID"];
    add_fact(gpu.versions, "driver", get_module_version(root, "nvidia"));
    add_fact(gpu.versions, "firmware", fields["Video BIOS"]);
  } else {
    add_fact(gpu.versions, "driver", get_module_version(root, "amdgpu"));
    add_fact(gpu.versions, "firmware", root.read_value(gpu.pci.path + "/vbios_version"));
    if (!is_asleep(root, gpu.pci.path)) {
      add_fact(gpu.versions, "compute partition",
               root.read_value(gpu.pci.path + "/current_compute_partition"));
      add_fact(gpu.versions, "memory partition", root.read_value(gpu.pci.path + "/current_memory_partition"));
    }
  }
  auto nodes = get_gpu_nodes(root, gpu);
  nodes.push_back(get_shared_node(gpu.vendor));
  gpu.conditions["device nodes"] = format_node_access_summary(root, nodes);
}

// A processor's own graphics shares its slot with the processor's security and USB functions.
bool is_display_sized(const HostRoot& root, const PciDevice& pci) {
  const std::string third_function = pci.path.substr(0, pci.path.size() - 1) + '2';
  if (root.read_number<std::uint16_t>(third_function + "/vendor", 16) == kAmdProcessorVendor) return true;
  const auto memory = root.read_number<std::uint64_t>(pci.path + "/mem_info_vram_total");
  return memory && *memory <= kMaxDisplayMemory;
}

void attach_partitions(const KfdTopology& kfd, std::map<PciAddress, Gpu>& gpus) {
  for (const KfdNode& node : kfd.gpu_nodes) {
    const auto at_function = [&](std::uint64_t function) {
      return gpus.find(
          {static_cast<std::uint32_t>(node.domain), static_cast<std::uint8_t>(node.location >> 8),
           static_cast<std::uint8_t>(node.location >> 3 & 0x1fU), static_cast<std::uint8_t>(function)});
    };
    auto owner = at_function(node.location & 7U);
    if (owner == gpus.end()) owner = at_function(0);
    if (owner == gpus.end()) continue;
    Gpu& gpu = owner->second;
    if (gpu.selector.empty()) gpu.selector = node.selector;
    gpu.partitions.push_back(node.partition);
  }
}

// A console card or integrated graphics is no GPU beside something better.
enum class GpuGrade { display, graphics_card, accelerator };

GpuGrade grade_gpu(const HostRoot& root, const PciFunction& function) {
  if (function.kind >> 8 == 0x12) return GpuGrade::accelerator;
  if (is_display_sized(root, function.device)) return GpuGrade::display;
  return function.kind == kVgaClass ? GpuGrade::graphics_card : GpuGrade::accelerator;
}

bool is_compute_capable(const HostRoot& root, const PciDevice& pci) {
  if (pci.virtual_function && root.exists(pci.path + "/physfn/class")) return false;
  if (pci.vendor_id != kAmdGraphicsVendor) return pci.vendor_id == kNvidiaVendor;
  return pci.driver != "radeon" && !std::ranges::contains(kConsoleChips, pci.device_id);
}

}  // namespace

std::vector<Gpu> find_gpus(const HostRoot& root, const PciBus& bus) {
  std::map<PciAddress, Gpu> by_address;
  std::vector<std::pair<PciAddress, GpuGrade>> graded;
  GpuGrade best = GpuGrade::display;
  for (const PciFunction& function : bus.graphics) {
    const PciDevice& pci = function.device;
    if (!is_compute_capable(root, pci)) continue;
    by_address[pci.address] = {pci, pci.vendor_id == kNvidiaVendor ? GpuVendor::nvidia : GpuVendor::amd};
    best = std::max(best, graded.emplace_back(pci.address, grade_gpu(root, function)).second);
  }
  const KfdTopology kfd = read_kfd_topology(root);
  attach_partitions(kfd, by_address);

  std::vector<Gpu> gpus;
  for (const auto& [address, grade] : graded) {
    Gpu& gpu = by_address[address];
    const bool amd_ready = gpu.partitions.empty() ? gpu.pci.driver == "amdgpu" && !kfd.complete
                                                  : gpu.pci.driver == "amdgpu" || gpu.pci.driver.empty();
    gpu.has_driver = gpu.vendor == GpuVendor::amd ? amd_ready : gpu.pci.driver == "nvidia";
    if (grade == GpuGrade::display && (best != grade || gpu.partitions.empty())) continue;
    if (grade == GpuGrade::graphics_card && best != grade && !gpu.has_driver) continue;
    if (gpu.has_driver) describe_gpu(root, gpu);
    gpu.index = gpus.size();
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

std::vector<std::string> list_render_nodes(const Gpu& gpu) {
  std::vector<std::string> nodes;
  for (const Partition& partition : gpu.partitions) {
    if (partition.render_minor >= 0) nodes.push_back(get_render_node(partition.render_minor));
  }
  return nodes;
}

std::vector<std::string> get_gpu_nodes(const HostRoot& root, const Gpu& gpu) {
  if (gpu.vendor == GpuVendor::nvidia) {
    const auto minor = parse_number<int>(read_nvidia_information(root, gpu.pci)["Device Minor"]);
    if (minor) return {std::format("/dev/nvidia{}", *minor)};
    return {};
  }
  if (const auto nodes = list_render_nodes(gpu); !nodes.empty()) {
    const auto usable =
        std::ranges::find_if(nodes, [&](const auto& node) { return !find_node_refusal(root, node); });
    return {usable != nodes.end() ? *usable : nodes.front()};
  }
  // KFD hides a GPU's node from a process that may not open it.
  for (const std::string& name : root.list(gpu.pci.path + "/drm").value_or(std::vector<std::string>())) {
    if (name.starts_with("renderD")) return {"/dev/dri/" + name};
  }
  return {};
}

}  // namespace dmaready
