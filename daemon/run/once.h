#pragma once

// One pass without a daemon: what `check`, `bench` and `snapshot` share.

#include <functional>
#include <set>
#include <vector>

#include "daemon/output/style.h"
#include "daemon/verdict/report.h"
#include "daemon/workers/runner.h"

namespace dmaready {

// These end the process with "cannot tell" if the host's files hang, or a test never comes back.

HostScan scan_once(const Settings& settings, const std::set<Check>& checks, const NodeMemory& memory = {});

// Runs the tasks, together where their claims allow, with progress on a terminal. A task with a failed
// precondition is put off by it. `listener_for` is called on the task's own thread.
std::vector<Round> run_tasks(Runner& runner, const std::vector<Task>& tasks, const Settings& settings,
                             RunOptions options, std::optional<std::uint64_t> memory_allowance,
                             const std::function<RunListener(const Task&)>& listener_for = {});

// The report of a daemon that had just started and run these checks. It heeds what the state file remembers
// of the node and of corruption, uses none of its results, and writes nothing.
Report check_once(Runner& runner, const Settings& settings, const Kinds& kinds, const std::set<Check>& checks,
                  bool force);
// The same for the GPUs that these ids name, or for the node if there are none. An unknown id is an error.
Result<Report> check_once(Runner& runner, const Settings& settings, const Kinds& kinds,
                          const std::set<Check>& checks, bool force, const std::vector<std::string>& gpu_ids);

Option make_force_option(bool& target);

}  // namespace dmaready
