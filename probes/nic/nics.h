#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// Every RDMA device, in order of name, with no conditions yet.
Result<std::vector<Nic>> find_nics(const HostRoot& root);

// The path in /dev of each RDMA device's verbs node, by the device's name.
using VerbsNodes = std::map<std::string, std::string>;
VerbsNodes find_verbs_nodes(const HostRoot& root);

// A condition that changes with this process's access to a device's node.
std::string read_verbs_node_access(const HostRoot& root, const VerbsNodes& nodes, const std::string& nic);

// The usable entries of a port's GID table, by index; nothing if the table cannot be listed.
std::optional<std::map<int, std::string>> read_gids(const HostRoot& root, const Nic& nic, const Port& port);

std::string get_port_directory(const Nic& nic, int port);

// The card is on the bus, but its RDMA device went to another network namespace.
bool has_rdma_device_moved(const HostRoot& root, const PciDevice& card);

// Whether a maker's fast cards are bought for RDMA.
bool is_rdma_vendor(std::uint16_t vendor);
bool is_slingshot(const PciDevice& card);

// Bytes that the port has sent and received, from its counters.
std::optional<std::uint64_t> read_port_traffic_bytes(const HostRoot& root, const Nic& nic, int port);

// "400 Gb/sec (4X NDR)" in bytes a second; 0 for anything else.
double parse_port_rate(std::string_view text);
// "400 Gb/s".
std::string format_port_rate(double bytes_per_second);

// "4: ACTIVE" is "ACTIVE".
std::string_view parse_port_state(std::string_view text);

}  // namespace dmaready
