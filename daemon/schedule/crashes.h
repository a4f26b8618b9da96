#pragma once

// What follows when the daemon dies in mid-test. A kubelet has the whole container killed when one worker
// runs out of memory, so only the next daemon can tell. Pure.

#include <vector>

#include "daemon/plan/kind.h"
#include "daemon/state/activity.h"
#include "daemon/state/state.h"

namespace dmaready {

void record_worker_start(Record& record, const Task& task, const HostScan& scan);
void record_worker_ended(Record& record);
void record_turn_ended(Record& record, const Round& round);

// For a daemon's first scan. After one death a test is repeated at once. After two it loses its pass, and
// waits for longer each time, so that the daemon lives to say so.
void apply_crash_counts(const Settings& settings, const Kinds& kinds, const HostScan& scan,
                        const std::vector<Task>& tasks, Uptime now, State& state, Activity& activity);

// Whether a test that is due or running has seen the daemon die. Tests then take turns, which shows the one
// at fault, and may be all that they need.
bool must_run_serially(const State& state, const Activity& activity);

}  // namespace dmaready
