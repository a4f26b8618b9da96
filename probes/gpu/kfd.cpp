#include "probes/gpu/kfd.h"

#include <format>

#include "probes/host/device_node.h"
#include "probes/host/sysfs.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kAisCapability = 0x40;

// ROCr numbers the nodes whose render node it can open. An id is safer, where it names one node alone.
void choose_selectors(const HostRoot& root, std::vector<KfdNode>& nodes) {
  std::map<std::uint64_t, int> holders;
  for (const KfdNode& node : nodes) ++holders[node.unique_id];
  int index = 0;
  for (KfdNode& node : nodes) {
    if (find_node_refusal(root, get_render_node(node.partition.render_minor))) continue;
    const bool has_own_id = node.unique_id != 0 && holders[node.unique_id] == 1;
    node.selector = has_own_id ? std::format("GPU-{:016x}", node.unique_id) : std::to_string(index);
    ++index;
  }
}

}  // namespace

std::string get_render_node(int minor) { return std::format("/dev/dri/renderD{}", minor); }

std::map<std::string_view, std::uint64_t> parse_kfd_properties(std::string_view text) {
  std::map<std::string_view, std::uint64_t> properties;
  for (const std::string_view line : split(text, '\n')) {
    const auto space = line.find(' ');
    if (space == std::string_view::npos) continue;
    const auto value = parse_number<std::uint64_t>(trim(line.substr(space)));
    if (value) properties[line.substr(0, space)] = *value;
  }
  return properties;
}

KfdTopology read_kfd_topology(const HostRoot& root) {
  const std::string directory = std::format("{}/topology/nodes", kKfdDirectory);
  const auto numbers = read_numbered_entries(root, directory).value_or(std::vector<int>());
  KfdTopology topology{.complete = !numbers.empty()};
  for (const int number : numbers) {
    const std::string text = root.read(std::format("{}/{}/properties", directory, number)).value_or("");
    auto properties = parse_kfd_properties(text);
    if (!properties.contains("simd_count")) topology.complete = false;
    if (properties["simd_count"] == 0) continue;
    const Partition partition{
        .kfd_id = root.read_number<std::uint64_t>(std::format("{}/{}/gpu_id", directory, number)).value_or(0),
        .render_minor =
            properties["drm_render_minor"] == 0 ? -1 : static_cast<int>(properties["drm_render_minor"]),
        .supports_ais = (properties["capability"] & kAisCapability) != 0};
    topology.gpu_nodes.push_back(
        {partition, properties["domain"], properties["location_id"], properties["unique_id"]});
  }
  choose_selectors(root, topology.gpu_nodes);
  return topology;
}

}  // namespace dmaready
