#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "daemon/plan/kind.h"
#include "daemon/workers/job_watch.h"
#include "daemon/workers/locks.h"
#include "daemon/workers/worker.h"

namespace dmaready {

struct RunOptions {
  bool force = false;          // test busy devices too
  bool repeat = true;          // a slow or failed run
  bool despite_load = false;   // a load sensor alone is no reason to wait
  bool wait_for_locks = true;  // if not, devices that another dmaready holds put the test off at once
};

struct RunListener : WorkerListener {
  std::function<void()> on_run = [] {};     // the run, or its repeat, begins
  std::function<void()> on_worker = [] {};  // no job is in the way, and its worker is about to start
};

// Runs a task on idle devices that no other dmaready is testing. Its caller keeps overlapping claims apart.
// Thread-safe. Each call blocks until the task has ended or been put off; a stop puts it off.
class Runner {
 public:
  Runner(const Settings& settings, const Kinds& kinds) : settings_(settings), kinds_(kinds), use_(settings) {}

  Round run(const Task& task, RunOptions options, const RunListener& listener,
            const std::stop_token& stop = {});

  // What would put the task off if it were run now.
  std::optional<Deferral> find_deferral(const Task& task, RunOptions options);

  // One run under the same locks and the same watch for jobs, with `work` in the worker's place.
  using WorkerFunction = std::function<WorkerRun(const Job&, const WorkerWatch&)>;
  Round run_guarded(const Task& task, RunOptions options, const WorkerFunction& work);

 private:
  struct StuckWorker {
    Check check;
    Claim claim;
    std::unique_ptr<Child> worker;
    bool on_gpu;
  };

  Round run_with_partner(const Task& task, RunOptions options, const RunListener& listener,
                         const std::stop_token& stop);
  Round run_with_device_locks(const Task& task, RunOptions options, const std::stop_token& stop,
                              const std::function<Round(const ClaimLocks&)>& body);
  Round run_once(const Task& task, RunOptions options, const ClaimLocks& locks, const std::stop_token& stop,
                 const WorkerFunction& work);
  std::optional<Problem> find_stuck_worker(const Task& task);
  Job make_job(const Task& task, RunOptions options) const;

  const Settings& settings_;
  const Kinds& kinds_;
  GpuUse use_;
  std::mutex stuck_mutex_;
  std::vector<StuckWorker> stuck_;
};

}  // namespace dmaready
