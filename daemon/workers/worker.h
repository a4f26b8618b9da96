#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/protocol/job.h"
#include "daemon/workers/child.h"
#include "daemon/workers/partner.h"

namespace dmaready {

class Relayer;

inline constexpr Seconds kKillTimeout{5};  // freeing a GPU's memory can take seconds

// What a worker's messages are passed to, as they come.
struct WorkerListener {
  std::function<void(const Step&)> on_step = [](const Step&) {};
  std::function<void(const Observation&)> on_corruption = [](const Observation&) {};
  std::function<void(const Observation&)> on_corruption_in_transit = [](const Observation&) {};
  std::function<Attempt<Answer>(const Question&)> on_question;  // a refusal ends the worker
  Partner* partner = nullptr;  // of a run between nodes, which is never repeated
};

struct WorkerWatch {
  Seconds limit{};
  std::vector<int> locks;                                        // held for as long as the worker exists
  std::function<std::optional<Deferral>(int pid)> should_yield;  // asked every 20 ms for a reason to stop
  Relayer* relayer = nullptr;
};

struct WorkerRun {
  Observations observations;  // beside a deferral, those that came before it
  std::vector<LoadedLibrary> libraries;
  std::optional<Deferral> deferral;
  std::unique_ptr<Child> stuck;  // a worker that outlived SIGKILL
  bool stuck_on_gpu = false;
};

// Runs one worker to its end. A crash or a hang becomes an observation. Blocks; the worker is killed if the
// calling thread ends.
WorkerRun run_worker(const Job& job, const WorkerWatch& watch, const WorkerListener& listener);

// On this node or between two. It stands, however the run ends.
bool shows_data_mismatch(const Observation& seen);

Problem make_stuck_problem(const Child& worker);
// Of a test that was asked to stop.
Problem make_interruption_problem();

}  // namespace dmaready
