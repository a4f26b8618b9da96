#include "probes/pci/pci.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <expected>
#include <format>

#include "probes/host/host_root.h"
#include "probes/pci/pci_config.h"

namespace dmaready {
namespace {
constexpr std::string_view kPciDevices = "/sys/bus/pci/devices";

std::optional<PciAddress> parse_full_address(std::string_view name) {
  return name.size() >= 12 ? PciAddress::parse(name) : std::nullopt;
}
}  // namespace

std::string_view get_last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::optional<PciDevice> read_pci_device(const HostRoot& root, std::string_view path) {
  while (!path.empty() && !parse_full_address(get_last_component(path))) {
    path.remove_suffix(std::min(path.size(), get_last_component(path).size() + 1));
  }
  if (path.empty()) return std::nullopt;

  PciDevice device{.address = *parse_full_address(get_last_component(path)), .path = std::string(path)};
  for (const std::string_view name : split(path.substr(0, path.rfind('/') + 1), '/')) {
    if (const auto bridge = parse_full_address(name)) {
      device.bridges.push_back(*bridge);
    } else {
      // A root bus can sit below another device, as with VMD and Hyper-V.
      device.bridges.clear();
      device.root_bus = name.starts_with("pci") ? name : "";
    }
  }
  device.vendor_id = root.read_number<std::uint16_t>(device.path + "/vendor", 16).value_or(0);
  device.device_id = root.read_number<std::uint16_t>(device.path + "/device", 16).value_or(0);
  device.numa_node = std::max(-1, root.read_number<int>(device.path + "/numa_node").value_or(-1));
  device.driver = get_last_component(root.read_link_text(device.path + "/driver").value_or(""));
  device.virtual_function = root.read_link_text(device.path + "/physfn").has_value();
  return device;
}

Result<PciBus> scan_pci_bus(const HostRoot& root) {
  auto names = root.list(kPciDevices);
  DMAREADY_TRY(names);
  // Five-digit domains come last.
  std::ranges::sort(*names, {}, [](std::string_view name) { return std::pair(name.size(), name); });
  PciBus bus;
  for (const std::string& name : *names) {
    const auto entry = root.resolve(std::format("{}/{}", kPciDevices, name));
    const auto text = entry ? root.read(entry->path + "/class") : std::unexpected(entry.error());
    // A device can be unplugged under us, but a GPU must not hide behind a file we may not read.
    if (!text && text.error().code == ENOENT && !root.exists(std::format("{}/{}", kPciDevices, name)))
      continue;
    const auto code = text ? parse_number<std::uint32_t>(trim(*text), 16) : std::nullopt;
    if (!code) {
      const auto vendor = entry ? root.read_number<std::uint16_t>(entry->path + "/vendor", 16) : std::nullopt;
      if (vendor && vendor != kAmdGraphicsVendor && vendor != kNvidiaVendor) continue;
      DMAREADY_TRY(text);
      return make_error("{}/class: not a number", entry->path);
    }
    const std::uint32_t base_class = *code >> 16;
    const bool is_graphics = base_class == 0x03 || base_class == 0x12;
    if (!is_graphics && base_class != 0x02) continue;
    auto device = read_pci_device(root, entry->path);
    if (!device) continue;
    if (!is_graphics) {
      bus.network.push_back(std::move(*device));
    } else if (device->vendor_id == 0) {
      return make_error("{}/vendor: cannot be read", device->path);
    } else {
      bus.graphics.push_back({std::move(*device), static_cast<std::uint16_t>(*code >> 8)});
    }
  }
  return bus;
}

std::vector<std::string> get_pci_chain(const PciDevice& device) {
  std::vector<std::string> chain(device.bridges.size() + 1);
  std::string_view path = device.path;
  for (std::size_t index = chain.size(); index-- > 0;) {
    chain[index] = path;
    path = path.substr(0, path.rfind('/'));
  }
  return chain;
}

std::size_t get_shared_bridges(const PciDevice& one, const PciDevice& other) {
  return std::ranges::mismatch(one.bridges, other.bridges).in1 - one.bridges.begin();
}

Distance compute_distance_between(const PciDevice& one, const PciDevice& other) {
  if (get_shared_bridges(one, other) > 0) return Distance::same_switch;
  const bool numa_known = one.numa_node >= 0 && other.numa_node >= 0;
  // Before the root bus, because a virtual machine may put the devices of every node on one.
  if (numa_known && one.numa_node != other.numa_node) return Distance::cross_numa;
  if (!one.root_bus.empty() && one.root_bus == other.root_bus) return Distance::host_bridge;
  return numa_known ? Distance::numa : Distance::unknown;
}

bool is_asleep(const HostRoot& root, const std::string& directory) {
  return root.read_value(directory + "/power/runtime_status").value_or("").starts_with("suspend");
}

// Every four bytes are a request on the bus, so no more are read than were asked for.
std::string read_config(const HostRoot& root, const std::string& directory, std::size_t bytes) {
  if (is_asleep(root, directory)) return {};
  const auto file = root.open(directory + "/config", S_IFREG);
  std::string config(bytes, '\0');
  config.resize(file ? std::max<ssize_t>(::read(file->get(), config.data(), bytes), 0) : 0);
  return config;
}

bool is_off_the_bus(const HostRoot& root, const std::string& directory) {
  return is_all_ones(read_config(root, directory, kPresenceBytes));
}

bool is_emulated_bridge(const HostRoot& root, const std::string& directory) {
  constexpr std::uint16_t kRedHat = 0x1b36;
  constexpr std::uint16_t kVmware = 0x15ad;
  constexpr std::uint16_t kTexasInstruments = 0x104c;  // QEMU's switch is its XIO3130
  const std::uint16_t vendor = root.read_number<std::uint16_t>(directory + "/vendor", 16).value_or(0);
  return vendor == kRedHat || vendor == kVmware || vendor == kTexasInstruments;
}

std::optional<PciAddress> get_physical_function(const HostRoot& root, const PciDevice& function) {
  return PciAddress::parse(get_last_component(root.read_link_text(function.path + "/physfn").value_or("")));
}

}  // namespace dmaready
