#pragma once

// What both ends of bench rdma do: choose their rails, and run a worker on each.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "daemon/plan/bench.h"
#include "daemon/transfers/rdma/bench_pairs.h"
#include "daemon/transfers/rdma/rail_match.h"
#include "daemon/workers/runner.h"

namespace dmaready {

struct RailRun {
  std::size_t rail;
  Task task;
};

struct LocalRails {
  std::vector<RailDescription> rails;  // all of them, since matching needs those that were not chosen too
  std::vector<RailRun> runs;
  Findings failed_preconditions;  // of the chosen devices that have no port
};

// An error is bad usage.
Result<LocalRails> choose_rails(const BenchContext& context, const RdmaChoice& choice, const RdmaJob& job);

// What two ends have agreed. The other has as many tasks, in the same order.
struct BenchSession {
  Findings findings;  // of what cannot run
  std::string peer;
  std::vector<Task> tasks;
  std::unique_ptr<Partner> partner;
  bool same_node = false;
  int acceptance_rounds = 0;
  std::uint16_t tcp_port = 0;  // the server's
};

// The findings of each task, and then of what could not run. The tasks run all at once, but for those that
// share a device or a link at either end.
std::vector<Findings> run_session(const BenchContext& context, const BenchSession& session);

// One task, which may have a failed precondition.
Round run_with_partner(Runner& runner, const Task& task, RunOptions options, Partner& partner);

}  // namespace dmaready
