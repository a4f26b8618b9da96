#include "probes/nic/port_link.h"

#include <algorithm>
#include <format>

#include <net/if.h>

#include "probes/host/host_root.h"
#include "probes/nic/nics.h"

namespace dmaready {
namespace {

// A software device, a bond or a VLAN is found only through the port's addresses.
std::string find_interface_of_gids(const HostRoot& root, const std::string& port, const PortLink& link) {
  if (!link.gids) return {};
  for (const auto& [index, gid] : *link.gids) {
    const auto name = root.read_value(std::format("{}/gid_attrs/ndevs/{}", port, index)).value_or("");
    if (!name.empty() && root.exists("/sys/class/net/" + name)) return "/sys/class/net/" + name;
  }
  return {};
}

// A queue pair uses one member, so a bond's own speed, which is their sum, is not its port's rate.
double read_member_speed(const HostRoot& root, const std::string& bond) {
  double fastest = 0;
  for (const std::string& member : get_members(root, bond))
    fastest = std::max(fastest, get_speed(root, member));
  return fastest;
}

// RoCE drivers show phys_state as Disabled for a dead cable too, so the interface decides where there is one.
bool is_set_down(const HostRoot& root, const std::string& port, const PortLink& link) {
  if (!link.interface.empty()) {
    // The link drops before the flag does. Reading the speed waits for whoever is changing the interface.
    get_speed(root, link.interface);
    const auto flags =
        root.read_number<unsigned>((link.bond.empty() ? link.interface : link.bond) + "/flags", 16);
    if (flags) return (*flags & IFF_UP) == 0;
    if (root.read_value(link.interface + "/carrier"))
      return false;  // it can be read only while the interface is up
  }
  return root.read_value(port + "/phys_state").value_or("").ends_with("Disabled");
}

}  // namespace

std::string get_interface(const HostRoot& root, const PciDevice& function, int port) {
  const auto names = root.list(function.path + "/net").value_or(std::vector<std::string>());
  for (const std::string& name : names) {
    std::string directory = std::format("{}/net/{}", function.path, name);
    if (names.size() == 1) return directory;
    // In switchdev mode the function also has an interface, named like "pf0vf1", for each of its shares.
    if (root.read_number<int>(directory + "/dev_port").value_or(0) == port - 1 &&
        !root.read_value(directory + "/phys_port_name").value_or("").contains("pf"))
      return directory;
  }
  return {};
}

std::string get_bond(const HostRoot& root, const std::string& interface) {
  if (interface.empty()) return {};
  if (root.exists(interface + "/bonding")) return interface;
  const auto master = root.resolve(interface + "/master");
  return master && root.exists(master->path + "/bonding") ? master->path : "";
}

std::vector<std::string> get_members(const HostRoot& root, const std::string& bond) {
  const std::string names = root.read_value(bond + "/bonding/slaves").value_or("");
  std::vector<std::string> members;
  for (const std::string_view name : split(names, ' ')) {
    if (!name.empty()) members.push_back(std::format("/sys/class/net/{}", name));
  }
  return members;
}

double get_speed(const HostRoot& root, const std::string& interface) {
  // An unknown speed is -1, which older kernels print unsigned.
  const int megabits = root.read_number<int>(interface + "/speed").value_or(0);
  return megabits > 0 && megabits != 0xffff ? megabits * 1e6 / 8 : 0;
}

PortLink read_port_link(const HostRoot& root, const Nic& nic, const Port& port) {
  PortLink link{.gids = read_gids(root, nic, port)};
  if (!port.roce) return link;
  const std::string directory = get_port_directory(nic, port.number);
  if (nic.pci) link.interface = get_interface(root, *nic.pci, port.number);
  if (link.interface.empty()) link.interface = find_interface_of_gids(root, directory, link);
  link.bond = get_bond(root, link.interface);
  link.in_pod = link.interface.empty() && nic.pci && root.exists(nic.pci->path + "/net");
  link.set_down = !port.active && !link.in_pod && is_set_down(root, directory, link);
  if (port.active && nic.pci && !link.interface.empty())
    link.bytes_per_second =
        link.bond.empty() ? get_speed(root, link.interface) : read_member_speed(root, link.bond);
  return link;
}

bool has_routable_gid(const PortLink& link) {
  return link.gids && std::ranges::any_of(*link.gids, [](const auto& gid) {
           return !gid.second.starts_with("fe80:") && !gid.second.contains(":ffff:a9fe:");  // 169.254/16
         });
}

}  // namespace dmaready
