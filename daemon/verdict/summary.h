#pragma once

// The verdict in plain English. One line serves the terminal, /readyz, the Node's condition and Slurm.

#include <string>

#include "daemon/verdict/report.h"

namespace dmaready {

// The devices to look at: "bnxt_re1 (ens1np0), which serves GPU 1 (0000:0a:00.0)". Empty for the node.
std::string find_devices_at_fault(const Inventory& inventory, const Finding& finding);

// "A NIC port is down: bnxt_re1 (ens1np0), which serves GPU 1 (0000:0a:00.0) [port_down]." It goes on to
// count the report's other faults. `worst` must have a problem.
std::string format_fault_summary(const Report& report, const Finding& worst);

// The line for a report whose verdict is set. `decisive` is the capability that `why` speaks against.
std::string format_summary(const Report& report, Capability decisive, const Finding* why);

}  // namespace dmaready
