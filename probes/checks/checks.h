#pragma once

#include <set>
#include <vector>

#include "probes/counters/errors.h"
#include "probes/host/host_root.h"
#include "probes/kernel/kernel.h"
#include "probes/topology/routes.h"

namespace dmaready {

// What a check may look at. A check is a function `Findings check_NAME(const Readings&)`, with a line in
// checks.cpp. It returns only what is wrong, and need not set Subject::check. A function `suspect_NAME` is
// the same for what matters only if a transfer goes wrong.
struct Readings {
  const HostRoot& root;
  const ScanOptions& options;
  const NodeMemory& memory;
  const KernelReading& kernel;
  const Hardware& hardware;
  const std::vector<Route>& routes;
  const DeviceErrors& errors;
  const std::vector<FailedPrecondition>& failed_preconditions;
};

inline Finding make_finding(Subject about, Status status, Reason reason, std::string evidence,
                            std::string fix = {}) {
  return {std::move(about), Problem(status, reason, std::move(evidence), std::move(fix))};
}

// Each wanted Check gives its findings, no two with the same reason and devices, or else one pass.
Findings run_checks(const Readings& host, const std::set<Check>& wanted);

Findings find_suspects(const Readings& host);

}  // namespace dmaready
