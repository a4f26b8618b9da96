#include "probes/nic/nics.h"

#include <arpa/inet.h>

#include <array>
#include <format>

#include "probes/host/device_node.h"
#include "probes/host/sysfs.h"
#include "probes/nic/gids.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

// The kernel fills the lowest free index, so a gap this long after an entry ends a table of 256.
constexpr int kMaxGidGap = 32;

constexpr auto kRdmaVendors =
    std::to_array<std::uint16_t>({0x15b3, 0x14e4, 0x1dd8});  // Mellanox, Broadcom, Pensando
constexpr std::uint16_t kCrayVendor = 0x17db;

Port read_port(const HostRoot& root, const Nic& nic, int number) {
  const std::string directory = get_port_directory(nic, number);
  Port port{.number = number,
            .state = std::string(parse_port_state(root.read_value(directory + "/state").value_or("")))};
  port.active = port.state == "ACTIVE";
  port.roce = root.read_value(directory + "/link_layer") == "Ethernet";
  port.bytes_per_second = parse_port_rate(root.read_value(directory + "/rate").value_or(""));
  return port;
}

std::optional<PciDevice> find_nic_card(const HostRoot& root, const std::string& path) {
  // Soft-RoCE and Soft-iWARP name the interface they borrow, and on older kernels sit below its card.
  if (root.exists(path + "/parent")) return std::nullopt;
  const auto link = root.resolve(path + "/device");
  auto card = read_pci_device(root, link ? link->path : path);
  // A subfunction is a share of its card, like a virtual function.
  if (card && path.contains(".sf.")) card->virtual_function = true;
  return card;
}

Nic read_nic(const HostRoot& root, const std::string& name, const std::string& path) {
  Nic nic{.name = name, .path = path, .pci = find_nic_card(root, path)};
  for (const int number : read_numbered_entries(root, path + "/ports").value_or(std::vector<int>())) {
    nic.ports.push_back(read_port(root, nic, number));
  }
  add_fact(nic.versions, "firmware", root.read_value(path + "/fw_ver"));
  if (nic.pci && !nic.pci->driver.empty())
    add_fact(nic.versions, "driver", get_module_version(root, nic.pci->driver));
  return nic;
}

bool is_empty_directory(const HostRoot& root, const std::string& path) {
  const auto names = root.list(path);
  return names && names->empty();
}

}  // namespace

std::string get_port_directory(const Nic& nic, int port) {
  return std::format("{}/ports/{}", nic.path, port);
}

double parse_port_rate(std::string_view text) {
  const double gigabits = parse_number<double>(text.substr(0, text.find(" Gb/s"))).value_or(0);
  return gigabits > 0 && gigabits < 1e6 ? gigabits * kGigabyte / 8 : 0;
}

std::string format_port_rate(double bytes_per_second) {
  return std::format("{:g} Gb/s", bytes_per_second * 8 / kGigabyte);
}

std::string_view parse_port_state(std::string_view text) { return trim(text.substr(text.find(':') + 1)); }

Result<std::vector<Nic>> find_nics(const HostRoot& root) {
  std::vector<Nic> nics;
  const auto names = root.list("/sys/class/infiniband");
  if (!names && names.error().code == ENOENT) return nics;  // ib_core is not loaded
  DMAREADY_TRY(names);
  for (const std::string& name : *names) {
    const auto entry = root.resolve("/sys/class/infiniband/" + name);
    if (!entry && entry.error().code == ENOENT) continue;
    DMAREADY_TRY(entry);
    nics.push_back(read_nic(root, name, entry->path));
  }
  return nics;
}

VerbsNodes find_verbs_nodes(const HostRoot& root) {
  VerbsNodes nodes;
  for (const std::string& name :
       root.list("/sys/class/infiniband_verbs").value_or(std::vector<std::string>())) {
    const auto device = root.read_value("/sys/class/infiniband_verbs/" + name + "/ibdev");
    if (device) nodes[*device] = "/dev/infiniband/" + name;
  }
  return nodes;
}

std::optional<std::map<int, std::string>> read_gids(const HostRoot& root, const Nic& nic, const Port& port) {
  const std::string directory = get_port_directory(nic, port.number) + "/gids";
  const auto indices = read_numbered_entries(root, directory);
  if (!indices) return std::nullopt;
  std::map<int, std::string> gids;
  int gap = 0;
  for (const int index : *indices) {
    const std::string text = root.read_value(std::format("{}/{}", directory, index)).value_or("");
    GidBytes bytes{};
    if (::inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1 &&
        compute_gid_rank(bytes, false, port.roce) > 0) {
      gids[index] = text;
      gap = 0;
    } else if (!gids.empty() && ++gap == kMaxGidGap) {
      break;
    }
  }
  return gids;
}

std::string read_verbs_node_access(const HostRoot& root, const VerbsNodes& nodes, const std::string& nic) {
  const auto node = nodes.find(nic);
  return node == nodes.end() ? "none" : format_node_access_summary(root, {node->second});
}

bool has_rdma_device_moved(const HostRoot& root, const PciDevice& card) {
  return is_empty_directory(root, card.path + "/infiniband");
}

bool is_rdma_vendor(std::uint16_t vendor) {
  return vendor == kCrayVendor || std::ranges::contains(kRdmaVendors, vendor);
}

bool is_slingshot(const PciDevice& card) {
  return card.vendor_id == kCrayVendor || card.driver.starts_with("cxi");
}

std::optional<std::uint64_t> read_port_traffic_bytes(const HostRoot& root, const Nic& nic, int port) {
  const std::string directory = get_port_directory(nic, port);
  const auto sum = [&](const char* sent_file, const char* received_file) -> std::optional<std::uint64_t> {
    const auto sent = root.read_number<std::uint64_t>(directory + sent_file);
    const auto received = root.read_number<std::uint64_t>(directory + received_file);
    return sent && received ? std::optional(*sent + *received) : std::nullopt;
  };
  // InfiniBand's counters are in 32-bit words. A driver that lacks them may have its own, in bytes.
  if (const auto words = sum("/counters/port_xmit_data", "/counters/port_rcv_data")) return *words * 4;
  if (const auto bytes = sum("/hw_counters/tx_bytes", "/hw_counters/rx_bytes")) return bytes;
  return sum("/hw_counters/tx_rdma_ucast_bytes", "/hw_counters/rx_rdma_ucast_bytes");  // ionic
}

}  // namespace dmaready
