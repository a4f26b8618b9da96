#include "daemon/verdict/causes.h"

#include <algorithm>
#include <format>

namespace dmaready {

void add_likely_cause(Finding& transfer, const TestKind& kind, const HostScan& scan) {
  if (!transfer.problem || transfer.problem->likely_cause) return;
  for (const Reason suspect : kind.list_suspected_causes(transfer)) {
    const auto explains = [&](const Finding& probe) {
      return probe.get_reason() == suspect && probe.subject.concerns(transfer.subject);
    };
    const Findings& list = std::ranges::any_of(scan.findings, explains) ? scan.findings : scan.suspects;
    const auto cause = std::ranges::find_if(list, explains);
    if (cause == list.end()) continue;
    Problem& problem = *transfer.problem;
    problem.likely_cause = suspect;
    problem.message += std::format(". Likely cause: {} ({})", get_name(suspect), cause->get_message());
    problem.fix = cause->problem->fix;
    // A measurement that was measured is the hardware's, whatever else is wrong with our set-up.
    if (!transfer.measurement && !is_corrupt(transfer)) problem.fault = cause->problem->fault;
    return;
  }
}

}  // namespace dmaready
