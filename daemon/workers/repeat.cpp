#include "daemon/workers/repeat.h"

#include <algorithm>

namespace dmaready {
namespace {

bool is_conclusive(const Findings& run) {
  return std::ranges::any_of(run, [](const Finding& finding) {
    return is_corrupt(finding) || finding.get_reason() == Reason::worker_stuck ||
           finding.get_reason() == Reason::volume_changed;
  });
}

enum class FailureRank { none, slow, failed };

FailureRank rank_run(const Findings& run) {
  if (std::ranges::any_of(run, has_failed)) return FailureRank::failed;
  return std::ranges::contains(run, Reason::below_floor, &Finding::get_reason) ? FailureRank::slow
                                                                               : FailureRank::none;
}

// Noise can hit a different transfer in each run, so each keeps its faster measurement.
Measured keep_faster_measurements(Measured joined, const Measured& other) {
  for (const Observation& rival : other.observations) {
    for (Observation& own : joined.observations) {
      const bool same = own.mode == rival.mode && own.direction == rival.direction &&
                        own.gpu_index == rival.gpu_index && own.direct == rival.direct;
      if (same && own.measurement && rival.get_rate() > own.get_rate()) own = rival;
    }
  }
  return joined;
}

}  // namespace

bool needs_repeat(const Findings& run) { return !is_conclusive(run) && rank_run(run) != FailureRank::none; }

Round join_runs(const TestKind& kind, const Task& task, const Measured& first, Outcome second) {
  const auto* again = std::get_if<Measured>(&second);
  if (again == nullptr) return {std::move(second), find_hard_failure(first.observations), true};
  const Findings one = kind.grade(task, first);
  const Findings other = kind.grade(task, *again);
  if (is_conclusive(other)) return {std::move(second), std::nullopt, true};

  const bool first_is_better = rank_run(one) < rank_run(other);
  const Measured joined =
      first_is_better ? keep_faster_measurements(first, *again) : keep_faster_measurements(*again, first);
  const Findings& worse = first_is_better ? other : one;
  const auto failure = std::ranges::find_if(worse, has_failed);
  const bool unconfirmed =
      failure != worse.end() && rank_run(kind.grade(task, joined)) != FailureRank::failed;
  return {joined, unconfirmed ? failure->problem : std::nullopt, true};
}

std::optional<Problem> find_hard_failure(const Observations& observations) {
  for (const Observation& observation : observations) {
    if (has_failed(observation) && !is_own_fault(observation) &&
        observation.get_reason() != Reason::gpu_memory_unavailable)
      return observation.problem;
  }
  return std::nullopt;
}

}  // namespace dmaready
