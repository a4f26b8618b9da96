#include <algorithm>

#include "probes/checks/checks.h"

namespace dmaready {
namespace {

// Those about the state of a device that is here.
bool is_of_platform(Reason reason) {
  using enum Reason;
  return reason == port_down || reason == port_disabled || reason == port_slow || reason == port_flapping ||
         reason == uncorrectable_error;
}

Findings convert_failed_preconditions_to_findings(const Readings& host, bool of_platform) {
  Findings found;
  for (const FailedPrecondition& failed_precondition : host.failed_preconditions) {
    if (is_of_platform(failed_precondition.problem.reason) == of_platform)
      found.push_back(failed_precondition.to_finding(Check::topology));
  }
  return found;
}

}  // namespace

Findings check_presence(const Readings& host) {
  return convert_failed_preconditions_to_findings(host, false);
}
Findings check_device_state(const Readings& host) {
  return convert_failed_preconditions_to_findings(host, true);
}
Findings check_errors(const Readings& host) { return host.errors.warnings; }
Findings suspect_errors(const Readings& host) { return host.errors.suspects; }

}  // namespace dmaready
