#pragma once

#include <vector>

#include "daemon/plan/kind.h"
#include "daemon/state/activity.h"
#include "daemon/state/state.h"

namespace dmaready {

// All that the verdict is a function of.
struct VerdictInput {
  const Settings& settings;
  const Kinds& kinds;
  const HostScan& scan;
  const std::vector<Task>& tasks;
  const State& state;
  const Activity& activity;
  ClockReading now;
};

// What stands in the way of a kind of test, as findings of its check.
Findings find_failed_preconditions(const HostScan& scan, const KindInfo& kind);

// The findings of one kind that hold now: stored results, and whatever suspends, delays or prevents them.
Findings collect_current_findings(const VerdictInput& situation, const TestKind& kind);

}  // namespace dmaready
