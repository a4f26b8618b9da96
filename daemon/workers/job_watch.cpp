#include "daemon/workers/job_watch.h"

#include "daemon/workers/child.h"
#include "daemon/workers/pods/allocations.h"
#include "probes/gpu/amd_occupancy.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr Seconds kKubeletResponseTtl{0.5};  // long enough for the tests of one round to share it
constexpr Seconds kKubeletTimeout{5};
constexpr Seconds kOwnLoadTtl{2};

}  // namespace

std::optional<Problem> GpuUse::find_allocating_pod(const HostRoot& root, const Gpu& gpu) {
  if (settings_.pod_resources_socket.empty()) return std::nullopt;
  const std::scoped_lock lock(kubelet_mutex_);
  if (!asked_at_ || BootClock::now() - *asked_at_ > kKubeletResponseTtl) {
    kubelet_answer_ = capture_output(
        {find_sibling_program(kPodResourcesName), settings_.pod_resources_socket, settings_.pod_name},
        kKubeletTimeout);
    asked_at_ = BootClock::now();
  }
  if (kubelet_answer_) return find_pod_holding(root, gpu, *kubelet_answer_);
  return Problem{Status::skipped, Reason::kubelet_silent,
                 "cannot tell whether a pod has the GPU: " + kubelet_answer_.error().message};
}

void GpuUse::record_own_load(const Gpu& gpu) {
  const std::scoped_lock lock(load_mutex_);
  loaded_at_[gpu.pci.address] = BootClock::now();
}

bool GpuUse::shows_own_load(const Gpu& gpu) {
  const std::scoped_lock lock(load_mutex_);
  const auto loaded = loaded_at_.find(gpu.pci.address);
  return loaded != loaded_at_.end() && BootClock::now() - loaded->second < kOwnLoadTtl;
}

JobWatch::JobWatch(const Task& task, const Settings& settings, GpuUse& use) : settings_(settings), use_(use) {
  for (const auto* gpus : {&task.gpus, &task.neighbors}) {
    for (const Gpu& gpu : *gpus)
      watched_.push_back({&gpu, gpus == &task.neighbors, JobDetector(settings.ignored_processes)});
  }
}

// Only a job on a neighbour matters: its being broken must not keep this GPU from its test.
std::optional<Deferral> JobWatch::scope_deferral_to_task(const WatchedDevice& watched,
                                                         std::optional<Deferral> use) {
  if (!use || !watched.neighbor) return use;
  if (use->why.reason != Reason::gpu_busy) return std::nullopt;
  return Deferral{make_busy_neighbor_problem(watched.gpu->pci.address, use->why), use->job_began};
}

std::optional<Deferral> JobWatch::check_before_test(bool despite_load) {
  const HostRoot root(settings_.host_root);
  for (WatchedDevice& watched : watched_) {
    const Gpu& gpu = *watched.gpu;
    std::optional<Deferral> use;
    if (gpu.vendor == GpuVendor::amd)
      use = check_amd_use_before_test(root, gpu, watched.detector, use_.shows_own_load(gpu));
    const bool only_load = use && use->why.reason == Reason::gpu_load_unexplained;
    if (only_load && despite_load) use.reset();
    if (const auto pod = !use || only_load ? use_.find_allocating_pod(root, gpu) : std::nullopt)
      use = Deferral{*pod};
    if (auto deferral = scope_deferral_to_task(watched, std::move(use))) return deferral;
  }
  return std::nullopt;
}

std::optional<Deferral> JobWatch::check_during_test(int worker_pid) {
  const HostRoot root(settings_.host_root);
  for (WatchedDevice& watched : watched_) {
    if (watched.gpu->vendor != GpuVendor::amd) continue;
    if (auto deferral = scope_deferral_to_task(
            watched, check_amd_use_during_test(root, *watched.gpu, watched.detector, worker_pid)))
      return deferral;
  }
  return std::nullopt;
}

std::optional<Deferral> JobWatch::explain_full_memory(const Problem& refusal) const {
  const HostRoot root(settings_.host_root);
  for (const WatchedDevice& watched : watched_) {
    if (watched.neighbor) continue;
    const bool amd = watched.gpu->vendor == GpuVendor::amd;
    const bool taken = amd ? is_amd_memory_full(root, *watched.gpu) : !settings_.ignored_processes.empty();
    if (taken && watched.detector.has_ignored_user()) {
      return Deferral{
          {Status::skipped, Reason::gpu_busy, refusal.message + "; an ignored process holds the GPU"}};
    }
    if (taken) {
      return Deferral{
          {Status::skipped, Reason::gpu_use_unknown,
           refusal.message + "; something that is not a job may hold the memory",
           "Find what holds the GPU's memory with amd-smi or nvidia-smi; if nothing does, reset the GPU."}};
    }
  }
  return std::nullopt;
}

}  // namespace dmaready
