#include "probes/watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <format>

#include "probes/host/host_root.h"
#include "probes/pci/pci_config.h"
#include "probes/topology/routes.h"

namespace dmaready {
namespace {

constexpr std::size_t kShortValue = 32;

std::string resolve_regular_file(const HostRoot& root, const std::string& path) {
  const auto entry = root.resolve(path);
  return entry && entry->type == S_IFREG ? entry->path : "";
}

bool has_entry(const HostRoot& root, const std::string& resolved) {
  struct stat status{};
  return ::lstat(root.locate(resolved).c_str(), &status) == 0;
}

// Three system calls, where HostRoot would take one more for each step of the path. Empty if it fails.
std::string read_prefix(const HostRoot& root, const std::string& resolved, std::size_t bytes) {
  if (resolved.empty()) return {};
  const Descriptor file(
      ::open(root.locate(resolved).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW));
  std::array<char, kShortValue> text{};
  const ssize_t length = file ? ::read(file.get(), text.data(), bytes) : 0;
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

}  // namespace

Watch::Watch(const HostRoot& root, const Hardware& hardware, const Topology& topology) {
  const auto bus = root.resolve("/sys/bus/pci/devices");
  if (!bus || hardware.bus_error) return;
  for (const Gpu& gpu : hardware.inventory.gpus) {
    gpus_.push_back({std::format("{}/{}", bus->path, gpu.pci.address), true,
                     resolve_regular_file(root, gpu.pci.path + "/power/runtime_status"),
                     resolve_regular_file(root, gpu.pci.path + "/config"),
                     hardware.off_the_bus.contains(gpu.pci.address)});
  }
  for (const GpuMemory& gpu : topology.memory.gpus) {
    const std::string entry = std::format("{}/{}", bus->path, gpu.address);
    if (hardware.find_gpu(gpu.address) == nullptr) gpus_.push_back({entry, has_entry(root, entry)});
  }

  std::set<const CardPort*> rails;
  for (const Route& route : topology.routes) {
    if (route.rail == nullptr || !rails.insert(route.rail).second) continue;
    if (route.rail->nic != nullptr) {
      const std::string file =
          resolve_regular_file(root, get_port_directory(*route.rail->nic, route.rail->id.number) + "/state");
      ports_.push_back({file, route.rail->port->state});
    } else if (const std::string directory = route.rail->pci->path + "/infiniband";
               !has_entry(root, directory)) {
      absent_nics_.push_back(directory);
    }
  }
}

bool Watch::has_changed(const HostRoot& root) const {
  const auto gpu_changed = [&](const WatchedGpu& gpu) {
    if (has_entry(root, gpu.entry) != gpu.listed) return true;
    const bool asleep = read_prefix(root, gpu.power_status, kShortValue).starts_with("suspend");
    return (!asleep && is_all_ones(read_prefix(root, gpu.config, kPresenceBytes))) != gpu.off_the_bus;
  };
  const auto port_changed = [&](const WatchedPort& port) {
    return parse_port_state(read_prefix(root, port.file, kShortValue)) != port.state;
  };
  return std::ranges::any_of(gpus_, gpu_changed) || std::ranges::any_of(ports_, port_changed) ||
         std::ranges::any_of(absent_nics_,
                             [&](const std::string& directory) { return has_entry(root, directory); });
}

}  // namespace dmaready
