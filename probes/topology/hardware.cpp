#include "probes/topology/hardware.h"

#include <algorithm>
#include <format>

#include "probes/gpu/amd_occupancy.h"
#include "probes/gpu/gpus.h"
#include "probes/host/host_root.h"
#include "probes/host/modules.h"
#include "probes/topology/cards.h"

namespace dmaready {
namespace {

constexpr double kBootGraceSeconds = 600;
// What older kernels show for any RoCE port above 40 Gb/s.
constexpr double kFallbackBytesPerSecond = 100e9 / 8;

bool has_booted_recently(const HostRoot& root) {
  const std::string text = root.read_value("/proc/uptime").value_or("");
  const auto seconds = parse_number<double>(std::string_view(text).substr(0, text.find(' ')));
  return seconds && *seconds < kBootGraceSeconds;
}

std::vector<int> get_numa_costs(const HostRoot& root, int node) {
  std::vector<int> costs;
  const auto text =
      root.read_value(std::format("/sys/devices/system/node/node{}/distance", node)).value_or("");
  for (const auto cost : split(text, ' ')) costs.push_back(parse_number<int>(cost).value_or(0));
  return costs;
}

Properties get_conditions(const CardPort& port) {
  std::string gids;
  for (const auto& [index, gid] : port.link.gids.value_or(std::map<int, std::string>()))
    gids += std::format("{}{}={}", gids.empty() ? "" : " ", index, gid);
  return {{std::format("port {} state", port.id.number), port.port->state},
          {std::format("port {} rate", port.id.number), format_port_rate(port.port->bytes_per_second)},
          {std::format("port {} GIDs", port.id.number), gids}};
}

std::vector<Nic> find_nics_in_use(const HostRoot& root, const Hardware& hardware) {
  std::map<std::string, Nic> by_name;
  for (const CardPort* port : hardware.list_ports()) {
    if (port->nic == nullptr || port->excluded) continue;
    by_name.try_emplace(port->nic->name, *port->nic).first->second.conditions.merge(get_conditions(*port));
  }
  std::vector<Nic> nics;
  for (auto& [name, nic] : by_name) {
    nic.conditions["device node"] = read_verbs_node_access(root, hardware.verbs_nodes, name);
    add_path_software(root, nic);
    nics.push_back(std::move(nic));
  }
  return nics;
}

}  // namespace

double CardPort::get_confirmed_rate() const {
  if (!is_active() || in_pod) return 0;
  const bool speed_unknown = !link.interface.empty() && link.bytes_per_second == 0;
  return speed_unknown && port->bytes_per_second == kFallbackBytesPerSecond ? 0 : port->bytes_per_second;
}

double CardPort::get_rate() const {
  if (remembered != nullptr && remembered->best_bytes_per_second > 0) return get_confirmed_rate();
  return is_active() && !in_pod ? port->bytes_per_second : 0;
}

double CardPort::get_best_rate() const {
  return std::max(get_rate(), remembered != nullptr ? remembered->best_bytes_per_second : 0);
}

std::string CardPort::get_interface_name() const {
  if (link.interface.empty() && remembered != nullptr) return remembered->interface;
  return std::string(get_last_component(link.interface));
}

bool Card::has_rdma() const {
  return std::ranges::any_of(ports, [](const CardPort& port) { return port.nic != nullptr || port.in_pod; });
}

Hardware::Hardware(const HostRoot& root, const ScanOptions& options, const NodeMemory& memory)
    : verbs_nodes(find_verbs_nodes(root)), booting(has_booted_recently(root)) {
  if (auto found = find_nics(root)) {
    nics = std::move(*found);
  } else {
    nic_error = found.error();
  }
  if (auto bus = scan_pci_bus(root)) {
    gpus = find_gpus(root, *bus);
    network = std::move(bus->network);
  } else {
    bus_error = bus.error();
  }
  cards = find_cards(root, nics, network, options, memory);
  inventory.nics = find_nics_in_use(root, *this);

  for (Gpu& gpu : gpus) {
    if (gpu.pci.numa_node >= 0 && !numa_costs.contains(gpu.pci.numa_node))
      numa_costs[gpu.pci.numa_node] = get_numa_costs(root, gpu.pci.numa_node);
    if (options.excludes(gpu.pci.address)) continue;
    if (is_off_the_bus(root, gpu.pci.path)) off_the_bus.insert(gpu.pci.address);
    if (const auto refusal =
            gpu.has_driver && gpu.vendor == GpuVendor::amd ? find_amd_driver_error(root, gpu) : std::nullopt)
      unresponsive_gpus.emplace(gpu.pci.address, *refusal);
    add_path_software(root, gpu);
    inventory.gpus.push_back(gpu);
  }
  for (const CardPort* port : list_ports()) {
    if ((port->nic != nullptr || port->in_pod) && port->pci != nullptr && !port->excluded &&
        is_off_the_bus(root, port->pci->path))
      off_the_bus.insert(port->pci->address);
  }
}

const Gpu* Hardware::find_gpu(PciAddress address) const {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.pci.address == address; });
  return found == gpus.end() ? nullptr : &*found;
}

const Card& Hardware::get_card(const CardPort& port) const {
  return *std::ranges::find_if(cards, [&](const Card& card) {
    return std::ranges::any_of(card.ports, [&](const CardPort& one) { return &one == &port; });
  });
}

std::vector<const CardPort*> Hardware::list_ports() const {
  std::vector<const CardPort*> ports;
  for (const Card& card : cards) {
    for (const CardPort& port : card.ports) ports.push_back(&port);
  }
  return ports;
}

std::set<PciAddress> Hardware::list_card_addresses() const {
  std::set<PciAddress> addresses;
  for (const CardPort* port : list_ports()) {
    if (port->id.card) addresses.insert(*port->id.card);
  }
  return addresses;
}

}  // namespace dmaready
