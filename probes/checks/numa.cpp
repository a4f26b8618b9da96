#include <format>

#include "probes/checks/checks.h"

namespace dmaready {
namespace {

// Firmware gives a node its own distance as 10, and another socket's as 20 or more.
constexpr int kOtherSocketCost = 20;

std::optional<int> get_socket(const HostRoot& root, int node) {
  const std::string cpus =
      root.read_value(std::format("/sys/devices/system/node/node{}/cpulist", node)).value_or("");
  const auto cpu = parse_number<int>(std::string_view(cpus).substr(0, cpus.find_first_of(",-")));
  return cpu ? root.read_number<int>(
                   std::format("/sys/devices/system/cpu/cpu{}/topology/physical_package_id", *cpu))
             : std::nullopt;
}

bool is_on_one_socket(const Readings& host, int gpu_node, int card_node) {
  const auto gpu = get_socket(host.root, gpu_node);
  const auto card = get_socket(host.root, card_node);
  if (gpu && card) return gpu == card;
  const std::vector<int>& costs = host.hardware.numa_costs.at(gpu_node);
  return card_node < std::ssize(costs) && costs[card_node] > 0 && costs[card_node] < kOtherSocketCost;
}

Findings find_cross_numa_pairs(const Readings& host, bool on_one_socket) {
  Findings found;
  for (const Route& route : host.routes) {
    if (route.get_card() == nullptr || route.pair->distance != Distance::cross_numa) continue;
    const int gpu_node = route.gpu->pci.numa_node;
    const int card_node = route.get_card()->numa_node;
    if (is_on_one_socket(host, gpu_node, card_node) != on_one_socket) continue;
    found.push_back(make_finding(
        route.make_pair_subject(), Status::warn, Reason::cross_numa,
        std::format("the GPU is on NUMA node {} and {} is on node {}{}", gpu_node, route.get_nic()->name,
                    card_node, on_one_socket ? " of the same socket" : ""),
        on_one_socket ? "Expect less bandwidth from this GPU than from one that shares a switch with its NIC."
                      : ""));
  }
  return found;
}

}  // namespace

Findings check_numa(const Readings& host) { return find_cross_numa_pairs(host, false); }
Findings suspect_numa(const Readings& host) { return find_cross_numa_pairs(host, true); }

}  // namespace dmaready
