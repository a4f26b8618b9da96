#pragma once

#include <string>

#include "core/model/problem.h"
#include "probes/host/host_root.h"

namespace dmaready {

// Why libibverbs does not list a NIC. It says nothing itself: a missing device node and a provider that
// refuses the driver's ABI both just leave the NIC out.
Problem explain_absent_nic(const HostRoot& root, const std::string& nic);

}  // namespace dmaready
