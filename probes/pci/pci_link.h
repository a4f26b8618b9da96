#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// Zero is unknown.
struct LinkRate {
  double gigatransfers = 0;
  int lanes = 0;

  // Each measurement is the lower of those that are known.
  LinkRate limit_to(const LinkRate& other) const;
};

// The directories of a link's two ends. In a virtual machine there may be no port.
struct PciLink {
  std::string port;
  std::string device;
};

// From the device upward, leaving out those above its first `shared` bridges.
std::vector<PciLink> find_links_above(const PciDevice& device, std::size_t shared = 0);

// Neither wakes the device; what would is unknown.
LinkRate read_max_link_rate(const HostRoot& root, const std::string& directory);
LinkRate read_current_link_rate(const HostRoot& root, const std::string& directory);

// The rates that an AMD GPU may choose for its link, to save power.
std::vector<LinkRate> read_link_power_states(const HostRoot& root, const PciDevice& gpu);

// "16.0 GT/s PCIe" is 16; "Unknown" is 0.
double parse_link_speed(std::string_view text);

// What is left for data after encoding and packet headers, in one direction; 0 if either measurement is
// unknown.
double compute_payload_bytes_per_second(const LinkRate& rate);

}  // namespace dmaready
