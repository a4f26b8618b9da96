#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// The firmware's name for each slot, by the address of the first function in it.
using Slots = std::map<PciAddress, std::string>;
Slots read_slots(const HostRoot& root);

// For a NIC this can take tens of milliseconds, and it wakes a device that sleeps.
Nameplate read_nameplate(const HostRoot& root, const Slots& slots, const PciDevice& device);

// The keyword SN of a card's vital product data; empty if it has none.
std::string parse_vpd_serial(std::string_view vpd);

}  // namespace dmaready
