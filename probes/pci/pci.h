#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

inline constexpr std::uint16_t kAmdGraphicsVendor = 0x1002;
inline constexpr std::uint16_t kAmdBridgeVendor = 0x1022;
inline constexpr std::uint16_t kNvidiaVendor = 0x10de;

struct PciFunction {
  PciDevice device;
  std::uint16_t kind = 0;  // class and subclass
};

// The functions on the bus that could be a GPU or a NIC, in order of address.
struct PciBus {
  std::vector<PciFunction> graphics;
  std::vector<PciDevice> network;
};
Result<PciBus> scan_pci_bus(const HostRoot& root);

// The PCI device at a resolved path, or else the nearest one above it.
std::optional<PciDevice> read_pci_device(const HostRoot& root, std::string_view path);

// The directories of the device's bridges from the root port down, and then its own.
std::vector<std::string> get_pci_chain(const PciDevice& device);

// How many bridges lie above both devices.
std::size_t get_shared_bridges(const PciDevice& one, const PciDevice& other);

// Reading the configuration space or link state of such a device would wake it.
bool is_asleep(const HostRoot& root, const std::string& directory);

// The start of its configuration space; empty if it cannot be read without waking it.
std::string read_config(const HostRoot& root, const std::string& directory, std::size_t bytes = 4096);

// It is still listed, but no longer answers.
bool is_off_the_bus(const HostRoot& root, const std::string& directory);

// A bridge of QEMU or VMware.
bool is_emulated_bridge(const HostRoot& root, const std::string& directory);

// Of a virtual function, if it has one here.
std::optional<PciAddress> get_physical_function(const HostRoot& root, const PciDevice& function);

std::string_view get_last_component(std::string_view path);

}  // namespace dmaready
