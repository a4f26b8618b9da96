#pragma once

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// Add the rest of the software on a device's path: the firmware and modules that its own driver does not
// show. One that may be loaded or unloaded at any time is a condition, not a version.
void add_path_software(const HostRoot& root, Gpu& gpu);
void add_path_software(const HostRoot& root, Nic& nic);

// The module that gives an RDMA device to a card with this driver; empty if unknown.
std::string_view get_rdma_module(std::string_view card_driver);

}  // namespace dmaready
