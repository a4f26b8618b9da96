#pragma once

// A slow or failed run is repeated at once, and counts only if it repeats. Pure.

#include "daemon/plan/kind.h"

namespace dmaready {

// Whether a run was slow or failed in a way that could be noise. Corruption is never noise.
bool needs_repeat(const Findings& run);

// Joins a run and its repeat, so that a problem counts only if both had it.
Round join_runs(const TestKind& kind, const Task& task, const Measured& first, Outcome second);

// The first failure that no job can have caused, and that is not our own.
std::optional<Problem> find_hard_failure(const Observations& observations);

}  // namespace dmaready
