#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/config/settings.h"
#include "daemon/plan/task.h"
#include "probes/gpu/occupancy.h"

namespace dmaready {

// What the tests of one process know together about who uses the GPUs. Thread-safe.
class GpuUse {
 public:
  explicit GpuUse(const Settings& settings) : settings_(settings) {}

  // Who has been given the GPU by the kubelet. Blocks for up to a few seconds.
  std::optional<Problem> find_allocating_pod(const HostRoot& root, const Gpu& gpu);

  // Our own test leaves the engines looking busy for a moment.
  void record_own_load(const Gpu& gpu);
  bool shows_own_load(const Gpu& gpu);

 private:
  const Settings& settings_;
  std::mutex kubelet_mutex_;
  Result<std::string> kubelet_answer_;
  std::optional<Uptime> asked_at_;
  std::mutex load_mutex_;
  std::map<PciAddress, Uptime> loaded_at_;
};

// Keeps one run of a task out of the way of jobs. Each answer is a reason to put it off, or nothing to go on.
// NVIDIA's GPUs are watched by the worker, because asking NVML opens the device.
class JobWatch {
 public:
  JobWatch(const Task& task, const Settings& settings, GpuUse& use);

  std::optional<Deferral> check_before_test(bool despite_load);
  std::optional<Deferral> check_during_test(int worker_pid);
  // Why a GPU with no job may yet have no memory to give. With no such reason it is sick.
  std::optional<Deferral> explain_full_memory(const Problem& refusal) const;

 private:
  struct WatchedDevice {
    const Gpu* gpu;
    bool neighbor;
    JobDetector detector;
  };

  static std::optional<Deferral> scope_deferral_to_task(const WatchedDevice& watched,
                                                        std::optional<Deferral> use);

  const Settings& settings_;
  GpuUse& use_;
  std::vector<WatchedDevice> watched_;
};

}  // namespace dmaready
