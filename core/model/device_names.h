#pragma once

// Devices as people know them. One that has left the inventory is known by what the subject holds.

#include <set>
#include <string>

#include "core/model/inventory.h"

namespace dmaready {

// "slot 3, serial 692251001124"; empty if neither is known.
std::string format_nameplate(const Nameplate& nameplate);

// "GPU 3" and "bnxt_re3". A port's number is added where its NIC has several.
std::string format_gpu_name(const Inventory& inventory, PciAddress gpu);
std::string format_port_name(const Inventory& inventory, const NicPort& port);

// "GPU 3", or "GPUs 0-2, 5"; empty for none.
std::string format_gpu_names(const Inventory& inventory, const std::set<PciAddress>& gpus);

// "GPU 3 (0000:c5:00.0) and bnxt_re3 (ens3np0)"; empty for the node.
std::string format_device_names(const Inventory& inventory, const Subject& subject);

}  // namespace dmaready
