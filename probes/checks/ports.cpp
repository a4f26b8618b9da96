#include <algorithm>
#include <format>

#include "probes/checks/checks.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

std::optional<Problem> find_address_problem(const Readings& host, const CardPort& rail) {
  const auto problem = [&](Status status, Reason reason, std::string_view evidence) {
    return Problem(
        status, reason,
        std::format("/sys/class/infiniband/{}/ports/{}/{}", rail.nic->name, rail.port->number, evidence));
  };
  if (rail.port->state.empty()) return problem(Status::unknown, Reason::port_down, "state cannot be read");
  if (!rail.link.gids) return problem(Status::unknown, Reason::no_usable_gid, "gids cannot be listed");
  if (!rail.link.gids->empty()) return std::nullopt;
  Problem empty = problem(host.hardware.downgrade_while_booting(Status::fail), Reason::no_usable_gid,
                          "gids has only empty entries");
  if (rail.pci != nullptr && host.root.exists(rail.pci->path + "/virtfn0")) {
    empty.message += ", and no virtual function of its card has an address either";
    empty.fix =
        "In switchdev mode, bring one of its virtual functions up on the host. Otherwise give the port's "
        "interface an IP address.";
  }
  return empty;
}

std::optional<Problem> find_bond_problem(const HostRoot& root, const CardPort& rail) {
  if (rail.link.bond.empty()) return std::nullopt;
  for (const std::string& member : get_members(root, rail.link.bond)) {
    const std::string file = member + "/bonding_slave/mii_status";
    if (const auto status = root.read_value(file); status && status != "up")
      return Problem(Status::warn, Reason::bond_member_down,
                     std::format("{} of {} has no link: {} is {}", get_last_component(member),
                                 get_last_component(rail.link.bond), file, *status));
  }
  return std::nullopt;
}

std::optional<Problem> find_member_speed_problem(const HostRoot& root, const CardPort& rail) {
  if (rail.link.bond.empty()) return std::nullopt;
  for (const std::string& member : get_members(root, rail.link.bond)) {
    if (const double speed = get_speed(root, member); speed > 0 && 2 * speed <= rail.link.bytes_per_second)
      return Problem(Status::warn, Reason::port_slow,
                     std::format("{} of {} runs at {}, but another member runs at {}",
                                 get_last_component(member), get_last_component(rail.link.bond),
                                 format_port_rate(speed), format_port_rate(rail.link.bytes_per_second)));
  }
  return std::nullopt;
}

// An idle RoCE function is down until a pod raises its interface, so only one that should be up counts.
std::optional<Problem> find_shares_problem(const Readings& host, const CardPort& rail) {
  if (rail.pci == nullptr || rail.pci->virtual_function) return std::nullopt;
  std::vector<std::string_view> down;
  for (const PciDevice& function : host.hardware.network) {
    if (!function.virtual_function || get_physical_function(host.root, function) != rail.pci->address)
      continue;
    if (has_rdma_device_moved(host.root, function)) return std::nullopt;
    for (const Nic& nic : host.hardware.nics) {
      if (!nic.pci || nic.pci->address != function.address) continue;
      for (const Port& port : nic.ports) {
        if (port.active) return std::nullopt;
        const PortLink link = port.roce ? read_port_link(host.root, nic, port) : PortLink();
        if (!link.set_down && !link.in_pod) down.emplace_back(nic.name);
      }
    }
  }
  if (down.empty()) return std::nullopt;
  return Problem(
      Status::warn, Reason::virtual_functions_down,
      std::format("{} is up, but none of its virtual functions is, such as {}", rail.nic->name, down[0]));
}

}  // namespace

Findings check_ports(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    if (route.get_nic() == nullptr || route.problem) continue;
    const auto add = [&](const std::optional<Problem>& problem) {
      if (problem) found.emplace_back(route.make_pair_subject(), *problem);
    };
    add(find_address_problem(host, *route.rail));
    if (host.hardware.booting) continue;
    add(find_bond_problem(host.root, *route.rail));
    add(find_member_speed_problem(host.root, *route.rail));
    add(find_shares_problem(host, *route.rail));
  }
  return found;
}

}  // namespace dmaready
