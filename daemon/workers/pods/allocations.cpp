#include "daemon/workers/pods/allocations.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "core/model/finding.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

Tristate to_tristate(bool value) { return value ? Tristate::yes : Tristate::no; }

Tristate owns_render_node(const HostRoot& root, const Gpu& gpu, std::optional<int> minor) {
  if (!minor) return Tristate::unknown;
  const auto has = [&](int requested) {
    return std::ranges::contains(gpu.partitions, requested, &Partition::render_minor);
  };
  if (has(*minor) || root.exists(std::format("{}/drm/renderD{}", gpu.pci.path, *minor))) return Tristate::yes;
  return gpu.partitions.empty() || has(-1) ? Tristate::unknown : Tristate::no;
}

// With automatic partitioning, AMD's DRA driver numbers amdgpu's devices in the order of their addresses.
Tristate has_dra_index(const HostRoot& root, const Gpu& gpu, std::optional<std::size_t> index) {
  auto bound = root.list("/sys/bus/pci/drivers/amdgpu").value_or(std::vector<std::string>());
  std::erase_if(bound, [](const std::string& name) { return !PciAddress::parse(name); });
  if (!index || *index >= bound.size()) return Tristate::unknown;
  return to_tristate(PciAddress::parse(bound[*index]) == gpu.pci.address);
}

Tristate is_this_amd_gpu(const HostRoot& root, const Gpu& gpu, std::string_view resource,
                         std::string_view id) {
  if (id.starts_with("amdgpu_xcp") && !id.contains('/')) {
    const auto nodes = root.list(std::format("/sys/devices/platform/{}/drm", id));
    if (!nodes) return Tristate::unknown;
    for (const std::string_view name : *nodes) {
      if (name.starts_with("renderD")) return owns_render_node(root, gpu, parse_number<int>(name.substr(7)));
    }
    return Tristate::unknown;
  }
  if (resource == "gpu.amd.com") {
    const auto parts = split(id, '-');  // gpu-CARD-RENDER, or gpu-INDEX-COMPUTE_MODE-MEMORY_MODE
    if (parts.size() == 4 && parts[3].starts_with("nps"))
      return has_dra_index(root, gpu, parse_number<std::size_t>(parts[1]));
    return owns_render_node(root, gpu, parts.size() == 3 ? parse_number<int>(parts[2]) : std::nullopt);
  }
  const bool gpu_resource = resource.starts_with("amd.com/") && !resource.ends_with("nic");
  return gpu_resource ? Tristate::unknown : Tristate::no;
}

// Empty if the driver does not say.
std::string read_nvidia_fact(const HostRoot& root, const Gpu& gpu, std::string_view name) {
  const auto text =
      root.read(std::format("/proc/driver/nvidia/gpus/{}/information", gpu.pci.address)).value_or("");
  for (const auto line : split(text, '\n')) {
    const auto parts = split(line, ':');
    // The driver shows question marks for a GPU that nothing has opened yet.
    if (parts.size() == 2 && parts[0] == name && !parts[1].ends_with('?')) return std::string(parts[1]);
  }
  return "";
}

Tristate is_this_nvidia_gpu(const HostRoot& root, const Gpu& gpu, std::string_view resource,
                            std::string_view id) {
  const auto same = [&](std::string_view fact, std::string_view given) {
    const auto ours = read_nvidia_fact(root, gpu, fact);
    return ours.empty() ? Tristate::unknown : to_tristate(ours == given);
  };
  if (id.starts_with("GPU-")) return same("GPU UUID", id.substr(0, id.find("::")));  // shares end in ::N
  if (resource == "gpu.nvidia.com") {
    const auto parts = split(id, '-');  // gpu-MINOR, or gpu-MINOR-mig-...
    return parts.size() >= 2 && parse_number<int>(parts[1]) ? same("Device Minor", parts[1])
                                                            : Tristate::unknown;
  }
  return resource.starts_with("nvidia.com/gpu") || id.starts_with("MIG-") ? Tristate::unknown : Tristate::no;
}

Tristate is_this_gpu(const HostRoot& root, const Gpu& gpu, std::string_view resource, std::string_view id) {
  if (const auto address = PciAddress::parse(id)) return to_tristate(address == gpu.pci.address);
  return (gpu.vendor == GpuVendor::amd ? is_this_amd_gpu : is_this_nvidia_gpu)(root, gpu, resource, id);
}

}  // namespace

std::optional<Problem> find_pod_holding(const HostRoot& root, const Gpu& gpu, std::string_view answer) {
  Problem garbled(Status::skipped, Reason::kubelet_silent,
                  "cannot tell whether a pod has this GPU: the kubelet's answer is truncated or malformed");
  auto lines = split(answer, '\n');
  if (lines.empty() || lines.back() != kEndOfAllocations) return garbled;
  lines.pop_back();

  std::optional<Problem> doubt;
  for (const auto line : lines) {
    const auto fields = split(line, '\t');
    if (fields.size() != 3) return garbled;
    const auto match = is_this_gpu(root, gpu, fields[1], fields[2]);
    if (match == Tristate::no) continue;
    const auto grant = sanitize_text(std::format("pod {} ({} {})", fields[0], fields[1], fields[2]));
    if (match == Tristate::yes) return Problem{Status::skipped, Reason::gpu_busy, "allocated to " + grant};
    doubt = Problem{Status::skipped, Reason::gpu_busy, "cannot tell which GPU is allocated to " + grant};
  }
  return doubt;
}

}  // namespace dmaready
