#include "daemon/workers/runner.h"

#include <unistd.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "daemon/workers/relayer.h"
#include "daemon/workers/repeat.h"
#include "daemon/workers/worker_directories.h"
#include "probes/gpu/gpus.h"
#include "probes/host/cgroup.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

std::vector<GpuTarget> get_targets(const std::vector<Gpu>& gpus) {
  std::vector<GpuTarget> targets;
  targets.reserve(gpus.size());
  for (const Gpu& gpu : gpus)
    targets.push_back({gpu.pci.address, gpu.vendor, gpu.selector, list_render_nodes(gpu)});
  return targets;
}

Measured make_measured(const Task& task, Observations observations,
                       std::vector<LoadedLibrary> libraries = {}) {
  const Pair pair = task.pair.value_or(Pair{});
  return {std::move(observations), std::move(libraries), ClockReading::now().time,
          pair.expected_bytes_per_second, pair.capacity_bytes_per_second};
}

Round make_failed_round(const Task& task, const Problem& problem) {
  if (problem.status == Status::skipped) return {Deferral{problem}};
  return {make_measured(task, {Observation{.problem = problem}})};
}

// A worker that the kernel killed says nothing about the hardware.
void mark_out_of_memory(Observations& observations) {
  for (Observation& observation : observations) {
    if (observation.get_reason() == Reason::worker_crashed)
      observation.problem =
          Problem{Status::unknown, Reason::test_killed, "out of memory: " + observation.get_message()};
  }
}

}  // namespace

Round Runner::run(const Task& task, RunOptions options, const RunListener& listener,
                  const std::stop_token& stop) {
  if (listener.partner != nullptr) return run_with_partner(task, options, listener, stop);
  const TestKind& kind = get_kind(kinds_, task.subject.check);
  return run_with_device_locks(task, options, stop, [&](const ClaimLocks& locks) {
    const auto once = [&] {
      listener.on_run();
      return run_once(task, options, locks, stop, [&listener](const Job& job, const WorkerWatch& watch) {
        listener.on_worker();
        return run_worker(job, watch, listener);
      });
    };
    Round round = once();
    const auto* first = std::get_if<Measured>(&round.outcome);
    if (!options.repeat || first == nullptr || !needs_repeat(kind.grade(task, *first))) return round;

    spdlog::debug("{} {}: slow or failed, so it runs again", get_name(task.subject.check),
                  task.subject.get_devices());
    round = join_runs(kind, task, *first, once().outcome);
    auto* joined = std::get_if<Measured>(&round.outcome);
    const auto is_too_slow = [](const Finding& finding) {
      return finding.measurement && has_failed(finding);
    };
    if (joined != nullptr && std::ranges::any_of(kind.grade(task, *joined), is_too_slow)) {
      joined->other_bytes_per_second = kind.measure_other_traffic(HostRoot(settings_.host_root), task);
    }
    return round;
  });
}

std::optional<Deferral> Runner::find_deferral(const Task& task, RunOptions options) {
  const Round round = run_with_device_locks(task, options, {}, [&](const ClaimLocks& /*locks*/) {
    auto deferral = JobWatch(task, settings_, use_).check_before_test(options.despite_load);
    return deferral ? Round{std::move(*deferral)} : Round{};
  });
  if (const auto* deferral = std::get_if<Deferral>(&round.outcome)) return *deferral;
  const Observations& observations = std::get<Measured>(round.outcome).observations;
  return observations.empty() ? std::nullopt : std::optional(Deferral{observations.front().problem.value()});
}

Round Runner::run_guarded(const Task& task, RunOptions options, const WorkerFunction& work) {
  return run_with_device_locks(
      task, options, {}, [&](const ClaimLocks& locks) { return run_once(task, options, locks, {}, work); });
}

Round Runner::run_with_partner(const Task& task, RunOptions options, const RunListener& listener,
                               const std::stop_token& stop) {
  Relayer relayer(*listener.partner);
  Round round = run_with_device_locks(task, options, stop, [&](const ClaimLocks& locks) {
    listener.on_run();
    return run_once(task, options, locks, stop, [&](const Job& job, WorkerWatch watch) {
      watch.relayer = &relayer;
      listener.on_worker();
      WorkerRun run = run_worker(job, watch, listener);
      if (run.deferral) relayer.send_abort(run.deferral->why);
      return run;
    });
  });
  return relayer.close(std::move(round), settings_.worker_timeout, stop);
}

Round Runner::run_with_device_locks(const Task& task, RunOptions options, const std::stop_token& stop,
                                    const std::function<Round(const ClaimLocks&)>& body) try {
  if (const auto stuck = find_stuck_worker(task)) return make_failed_round(task, *stuck);
  const Seconds timeout = options.wait_for_locks ? 2 * settings_.worker_timeout : Seconds::zero();
  const auto locks = ClaimLocks::acquire(settings_.host_root, task.claim, timeout, stop);
  return locks ? body(*locks) : make_failed_round(task, locks.error());
} catch (const std::exception& error) {
  return make_failed_round(task, {Status::unknown, Reason::worker_not_started, error.what()});
}

Round Runner::run_once(const Task& task, RunOptions options, const ClaimLocks& locks,
                       const std::stop_token& stop, const WorkerFunction& work) {
  JobWatch jobs(task, settings_, use_);
  if (auto deferral = options.force ? std::nullopt : jobs.check_before_test(options.despite_load))
    return {std::move(*deferral)};

  WorkerWatch watch{.limit = settings_.worker_timeout + task.extra_time};
  // A worker that cannot be killed goes on guarding its devices, even if this process is restarted.
  for (const Descriptor& lock : locks.devices) watch.locks.push_back(lock.get());
  watch.should_yield = [&](int pid) -> std::optional<Deferral> {
    if (stop.stop_requested()) return Deferral{make_interruption_problem()};
    return options.force ? std::nullopt : jobs.check_during_test(pid);
  };
  Job job = make_job(task, options);
  const auto directories = assign_directories(job);
  if (!directories) return make_failed_round(task, directories.error());
  const auto kills_before = read_oom_kills(HostRoot("/"));
  WorkerRun run = work(job, watch);
  if (read_oom_kills(HostRoot("/")) > kills_before) mark_out_of_memory(run.observations);
  for (const Gpu& gpu : task.gpus) use_.record_own_load(gpu);
  if (run.stuck) {
    const std::scoped_lock lock(stuck_mutex_);
    stuck_.push_back(
        {task.subject.check, {.devices = task.claim.devices}, std::move(run.stuck), run.stuck_on_gpu});
  }

  const auto full =
      std::ranges::find(run.observations, Reason::gpu_memory_unavailable, &Observation::get_reason);
  if (!run.deferral && full != run.observations.end()) {
    run.deferral = options.force ? Deferral{{Status::skipped, Reason::gpu_busy, full->get_message()}}
                                 : jobs.explain_full_memory(*full->problem);
  }
  if (run.deferral && std::ranges::none_of(run.observations, shows_data_mismatch))
    return {std::move(*run.deferral), find_hard_failure(run.observations), true};
  // A job can spoil a speed, but not the bytes.
  if (run.deferral) std::erase_if(run.observations, std::not_fn(shows_data_mismatch));
  return {make_measured(task, std::move(run.observations), std::move(run.libraries)), std::nullopt, true};
}

std::optional<Problem> Runner::find_stuck_worker(const Task& task) {
  const std::scoped_lock lock(stuck_mutex_);
  std::erase_if(stuck_, [](const StuckWorker& stuck) { return stuck.worker->stop(Seconds(0)); });
  for (const StuckWorker& stuck : stuck_) {
    if (!stuck.claim.overlaps(task.claim)) continue;
    Problem problem = make_stuck_problem(*stuck.worker);
    // A hung disk says nothing about the network, so another kind's last result lives out its time.
    if (stuck.check != task.subject.check && !stuck.on_gpu) problem.status = Status::skipped;
    return problem;
  }
  return std::nullopt;
}

Job Runner::make_job(const Task& task, RunOptions options) const {
  return {.host_root = settings_.host_root,
          .parent_pid = ::getpid(),
          .gpus = get_targets(task.gpus),
          .yield_to_jobs = !options.force,
          .ignored_processes = settings_.ignored_processes,
          .neighbors = get_targets(task.neighbors),
          .test = task.test};
}

}  // namespace dmaready
