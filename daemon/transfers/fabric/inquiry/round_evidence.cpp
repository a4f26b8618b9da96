#include "daemon/transfers/fabric/inquiry/round_evidence.h"

#include <algorithm>

namespace dmaready {

RailPast rail_past(const Observations& result, Uptime at, const Observations& corruption) {
  const auto fault = std::ranges::find_if(
      result, [](const Observation& seen) { return seen.blame && has_failed(seen) && !is_corrupt(seen); });
  RailPast past;
  past.awaits_loopback = std::ranges::contains(result, Reason::not_tested_yet, &Observation::get_reason);
  if (Trial{.measured = {result}}.result() == TrialResult::clean) past.passed_at = at;
  if (fault != result.end()) past.fault = *fault;
  for (const Observation& seen : corruption) {
    if (!past.corrupts() || (seen.blame == Blame::node && seen.accusers.size() >= past.accusers().size()))
      past.corruption = seen;
  }
  return past;
}

bool RoundEvidence::loses_long_packets() const {
  return (past.fault && past.fault->get_reason() == Reason::long_packets_dropped) ||
         std::ranges::any_of(trials,
                             [](const Trial& one) { return one.shows(Reason::long_packets_dropped); });
}

}  // namespace dmaready
