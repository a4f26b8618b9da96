#pragma once

#include <optional>
#include <vector>

#include "probes/pci/pci_link.h"

namespace dmaready {

// A link as it is now.
struct LinkState {
  PciLink ends;
  LinkRate port_most;
  LinkRate device_most;
  LinkRate now;
  bool own = false;          // its lower end is on the device's own card
  bool downtrained = false;  // below what both ends can do, and not merely to save power

  LinkRate get_max_rate() const { return port_most.limit_to(device_most); }
};

// Every link from a device up to its root port. Reading them wakes nothing.
struct PciPath {
  std::vector<LinkState> links;
  bool of_gpu = false;

  static PciPath from_gpu(const HostRoot& root, const PciDevice& gpu);
  static PciPath from_card(const HostRoot& root, const PciDevice& card);

  // What the device could carry in the best of slots.
  std::optional<double> get_own_bytes_per_second() const;
  // What the links can carry now. It does not change as a healthy GPU sleeps and wakes.
  std::optional<double> get_capacity() const;
};

// The lower of those that are known.
std::optional<double> select_lower_rate(std::optional<double> one, std::optional<double> other);
// Zero is unknown.
inline std::optional<double> to_optional_rate(double rate) {
  return rate > 0 ? std::optional(rate) : std::nullopt;
}

}  // namespace dmaready
