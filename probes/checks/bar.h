#pragma once

#include <string>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// What shows that other devices can reach only part of a GPU's memory; empty if nothing does.
std::string format_small_bar_evidence(const HostRoot& root, const PciDevice& gpu, GpuVendor vendor);

}  // namespace dmaready
