#pragma once

#include <string>

#include "daemon/verdict/report.h"
#include "probes/host/host_root.h"

namespace dmaready {

// The kernel's lines on the inventory's devices and their bridges, on those that only the report still knows,
// and from their drivers; or a line that says why the log cannot be read.
std::string read_kernel_log(const HostRoot& root, const Inventory& inventory, const Report& report);

}  // namespace dmaready
