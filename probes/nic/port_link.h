#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// What lies under an RDMA port: its addresses and, on Ethernet, its network interface.
struct PortLink {
  std::optional<std::map<int, std::string>> gids;  // the usable entries; nothing if they cannot be listed
  std::string interface;                           // its directory; empty if there is none here
  std::string bond;                                // the directory of the bond that it is a member of
  bool in_pod = false;                             // the interface is in another network namespace
  bool set_down = false;                           // by an administrator or a CNI plugin, not by its cable
  double bytes_per_second = 0;                     // the interface's speed; 0 if unknown
};
PortLink read_port_link(const HostRoot& root, const Nic& nic, const Port& port);

// The directory of a PCI function's own interface for a port; empty if there is none here.
std::string get_interface(const HostRoot& root, const PciDevice& function, int port);

// The directory of the bond that an interface is a member of; empty if there is none.
std::string get_bond(const HostRoot& root, const std::string& interface);

// The directories of a bond's members.
std::vector<std::string> get_members(const HostRoot& root, const std::string& bond);

// An interface's speed in bytes a second; 0 if unknown.
double get_speed(const HostRoot& root, const std::string& interface);

// Whether one of the port's addresses can cross a router.
bool has_routable_gid(const PortLink& link);

}  // namespace dmaready
