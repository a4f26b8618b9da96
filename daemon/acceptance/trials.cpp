#include "daemon/acceptance/trials.h"

#include "daemon/transfers/rdma/bench_pairs.h"
#include "daemon/transfers/rdma/kind.h"
#include "daemon/transfers/storage/bench.h"
#include "daemon/transfers/storage/kind.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// They have the shape of the scheduled test, so they vouch for the measurements that the floors judge.
Result<> add_rdma_trials(const HostRoot& root, const HostScan& scan, const RdmaAddressing& addressing,
                         std::vector<ToolTrial>& trials) {
  const auto add = [&](Task task, RdmaMode mode, RdmaDirection direction) {
    if (task.failed_precondition) return trials.push_back({std::move(task)});
    auto& job = std::get<RdmaJob>(task.test);
    job.modes = {mode};
    job.directions = {direction};
    job.addressing = addressing;
    trials.push_back({std::move(task), mode, {direction}});
  };
  const auto pairs = choose_rdma_tasks(root, scan, {}, false);
  DMAREADY_TRY(pairs);
  for (const Task& pair : *pairs) {
    add(pair, RdmaMode::host, RdmaDirection::loopback);
    if (pair.failed_precondition) continue;
    for (const RdmaMode mode : {RdmaMode::dmabuf, RdmaMode::peermem}) {
      for (const RdmaDirection way : {RdmaDirection::to_gpu, RdmaDirection::from_gpu}) add(pair, mode, way);
    }
  }
  if (!scan.pairs.empty()) return {};
  const auto nics = choose_rdma_tasks(root, scan, {}, true);
  DMAREADY_TRY(nics);
  for (const Task& nic : *nics) add(nic, RdmaMode::host, RdmaDirection::loopback);
  return {};
}

void add_storage_trials(const HostScan& scan, StorageJob job, std::vector<ToolTrial>& trials) {
  const auto add = [&](const std::vector<Gpu>& gpus, StorageMode mode) {
    job.modes = {mode};
    Task task = make_storage_bench_task(scan, gpus, job);
    if (task.failed_precondition) return trials.push_back({std::move(task)});
    trials.push_back({std::move(task), mode, {job.directions.begin(), job.directions.end()}});
  };
  add({}, StorageMode::posix);
  if (scan.inventory.gpus.empty()) {
    trials.push_back(
        {make_blocked_task({.check = Check::storage, .volume = job.directory}, make_no_gpu_problem(scan))});
  }
  for (const Gpu& gpu : scan.inventory.gpus) {
    for (const StorageMode mode : {StorageMode::posix, StorageMode::bounced, StorageMode::direct})
      add({gpu}, mode);
  }
}

}  // namespace

Result<std::vector<ToolTrial>> plan_trials(const HostScan& scan, const Settings& settings, const Kinds& kinds,
                                           std::uint64_t file_bytes) {
  std::vector<ToolTrial> trials;
  DMAREADY_TRY(add_rdma_trials(HostRoot(settings.host_root), scan, get_rdma_addressing(kinds), trials));
  const auto directories = get_storage_directories(kinds, settings.host_root);
  for (const auto& directory : directories)
    add_storage_trials(scan, {.directory = directory, .file_bytes = file_bytes}, trials);
  if (directories.empty()) {
    trials.push_back(
        {make_blocked_task({Check::storage}, {Status::skipped, Reason::no_storage_dir,
                                              "name a directory on the volume with --storage-dir"})});
  }
  return trials;
}

std::vector<ToolTrial> plan_trials(const std::vector<Task>& rails) {
  std::vector<ToolTrial> trials;
  for (Task task : rails) {
    auto& job = std::get<RdmaJob>(task.test);
    for (const RdmaMode mode : std::vector(job.modes)) {
      job.modes = {mode};
      trials.push_back({task, mode, {job.directions.front()}});
    }
  }
  return trials;
}

}  // namespace dmaready
