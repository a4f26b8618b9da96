#pragma once

#include <vector>

#include "core/model/counter.h"
#include "probes/counters/reader.h"
#include "probes/topology/routes.h"

namespace dmaready {

// The error counters of every GPU, rail and bridge on the routes, and what their rises mean.
struct DeviceErrors {
  std::vector<HostCounter> counters;
  std::vector<FailedPrecondition> failed_preconditions;
  Findings warnings;
  Findings suspects;  // counts that may be old
};

// Brings the counters and ports in `memory` up to date.
DeviceErrors find_device_errors(const HostRoot& root, const Hardware& hardware,
                                const std::vector<Route>& routes, CounterReader& reader, NodeMemory& memory,
                                Uptime now);

}  // namespace dmaready
