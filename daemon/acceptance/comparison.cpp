#include "daemon/acceptance/comparison.h"

#include <algorithm>
#include <format>

#include "core/base/median.h"

namespace dmaready {

void ToolReadings::add_observation(const Observation& observation) {
  if (observation.measurement) return bytes_per_second.push_back(*observation.get_rate());
  (observation.is_working() || observation.get_status() == Status::skipped ? not_run : failure) =
      observation.problem
          ? std::format("{}: {}", get_name(observation.problem->reason), observation.get_message())
          : observation.get_message();
}

std::optional<double> ToolReadings::get_median() const {
  if (!failure.empty() || bytes_per_second.empty()) return std::nullopt;
  return dmaready::compute_median(bytes_per_second);
}

std::optional<double> Comparison::get_ratio() const {
  if (!ours.get_median() || !theirs.get_median()) return std::nullopt;
  return *ours.get_median() / *theirs.get_median();
}

Agreement Comparison::evaluate(double tolerance) const {
  if (!ours.was_attempted() || !theirs.was_attempted()) return Agreement::not_compared;
  if (const auto times = get_ratio())
    return 100 * std::min(*times, 1 / *times) >= 100 - tolerance ? Agreement::agree : Agreement::apart;
  if (ours.get_median()) return Agreement::only_dmaready;
  return theirs.get_median() ? Agreement::only_reference : Agreement::both_fail;
}

}  // namespace dmaready
