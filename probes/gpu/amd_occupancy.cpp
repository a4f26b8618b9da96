#include "probes/gpu/amd_occupancy.h"

#include <chrono>
#include <format>
#include <thread>

#include "probes/gpu/kfd.h"
#include "probes/host/process.h"
#include "probes/host/sysfs.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

constexpr int kWorkingPercent = 5;  // A console alone shows less.

// KFD drops a process, with its queues and memory, from a work queue some time after it has been reaped.
constexpr std::chrono::seconds kMaxReleaseLength{2};
constexpr std::chrono::milliseconds kReleasePoll{10};
constexpr std::chrono::milliseconds kSensorPause{200};

// The process or its queue went away while we read, or it may not use this GPU at all.
bool is_gone(const Error& error) {
  return error.code == ENOENT || error.code == ENODEV || error.code == ESRCH;
}

Result<bool> has_queue_on(const HostRoot& root, const std::string& process, const Gpu& gpu) {
  const auto queues = root.list(process + "/queues");
  if (!queues && is_gone(queues.error())) return false;
  DMAREADY_TRY(queues);
  for (const std::string& queue : *queues) {
    const auto text = root.read(std::format("{}/queues/{}/gpuid", process, queue));
    if (!text && is_gone(text.error())) continue;
    DMAREADY_TRY(text);
    const auto id = parse_number<std::uint64_t>(trim(*text));
    if (id && std::ranges::contains(gpu.partitions, *id, &Partition::kfd_id)) return true;
  }
  return false;
}

std::optional<std::uint64_t> read_vram_held(const HostRoot& root, const std::string& process,
                                            const Gpu& gpu) {
  std::uint64_t total = 0;
  for (const Partition& partition : gpu.partitions) {
    const auto text = root.read(std::format("{}/vram_{}", process, partition.kfd_id));
    if (!text && is_gone(text.error())) continue;
    const auto bytes = text ? parse_number<std::uint64_t>(trim(*text)) : std::nullopt;
    if (!bytes) return std::nullopt;
    total += *bytes;
  }
  return total;
}

Result<std::vector<GpuUser>> find_kfd_users(const HostRoot& root, const Gpu& gpu) {
  if (gpu.partitions.empty() || std::ranges::contains(gpu.partitions, 0U, &Partition::kfd_id)) {
    return make_error("its gpu_id cannot be read from {}/topology/nodes", kKfdDirectory);
  }
  const auto pids = read_numbered_entries(root, std::format("{}/proc", kKfdDirectory));
  DMAREADY_TRY(pids);
  std::vector<GpuUser> users;
  for (const int pid : *pids) {
    const std::string process = std::format("{}/proc/{}", kKfdDirectory, pid);
    const auto queued = has_queue_on(root, process, gpu);
    DMAREADY_TRY(queued);
    users.push_back({pid, read_vram_held(root, process, gpu), *queued});
  }
  return users;
}

Deferral make_unknown_use_deferral(const Error& error) {
  return {
      {Status::skipped, Reason::gpu_use_unknown, "cannot tell whether the GPU is in use: " + error.message}};
}

std::optional<Deferral> read_load_sensor(const HostRoot& root, const Gpu& gpu) {
  if (is_asleep(root, gpu.pci.path)) return std::nullopt;
  const std::string file = std::format("/sys/bus/pci/devices/{}/gpu_busy_percent", gpu.pci.address);
  const auto text = root.read(file);
  if (!text) {
    // Some GPUs and most virtual functions have no such sensor. The driver's other errors mean that a reset
    // is under way, or that its firmware does not answer.
    const int code = text.error().code;
    if (code == ENOENT || code == EOPNOTSUPP || code == EINVAL) return std::nullopt;
    if (code == EACCES || code == EMFILE || code == ENFILE || code == ENOMEM)
      return make_unknown_use_deferral(text.error());
    return Deferral{{Status::fail, Reason::gpu_not_responding, text.error().message}};
  }
  const auto percent = parse_number<int>(trim(*text));
  if (!percent) return make_unknown_use_deferral({file + " is not a number"});
  if (*percent < kWorkingPercent) return std::nullopt;
  return Deferral{{Status::skipped, Reason::gpu_load_unexplained,
                   std::format("{} is {}, though KFD lists no job", file, *percent)}};
}

// A GPU that is just falling asleep refuses the read too, so a refusal counts only if it repeats.
std::optional<Deferral> confirm_gpu_load(const HostRoot& root, const Gpu& gpu) {
  auto reading = read_load_sensor(root, gpu);
  if (!reading || reading->why.status != Status::fail) return reading;
  std::this_thread::sleep_for(kSensorPause);
  return read_load_sensor(root, gpu);
}

}  // namespace

std::optional<Deferral> check_amd_use_before_test(const HostRoot& root, const Gpu& gpu, JobDetector& detector,
                                                  bool just_tested) {
  const auto deadline = std::chrono::steady_clock::now() + kMaxReleaseLength;
  std::optional<Deferral> holder;
  for (;; std::this_thread::sleep_for(kReleasePoll)) {
    const auto users = find_kfd_users(root, gpu);
    if (!users) return make_unknown_use_deferral(users.error());
    holder = detector.check_before_test(root, *users);
    if (!holder || !just_tested || detector.has_live_job() || std::chrono::steady_clock::now() >= deadline)
      break;
  }

  auto sensor = confirm_gpu_load(root, gpu);
  if (sensor && sensor->why.status == Status::fail) return sensor;
  if (holder && !detector.has_live_job() && shows_all_processes(root)) {
    return Deferral{{Status::skipped, Reason::gpu_held_by_dead_process,
                     holder->why.message + ", but that process has ended"}};
  }
  if (holder) return holder;
  return just_tested || detector.has_ignored_user() ? std::nullopt : sensor;
}

std::optional<Deferral> check_amd_use_during_test(const HostRoot& root, const Gpu& gpu, JobDetector& detector,
                                                  int worker_pid) {
  const auto users = find_kfd_users(root, gpu);
  return users ? detector.check_during_test(root, *users, worker_pid)
               : make_unknown_use_deferral(users.error());
}

std::optional<Problem> find_amd_driver_error(const HostRoot& root, const Gpu& gpu) {
  const auto sensor = confirm_gpu_load(root, gpu);
  return sensor && sensor->why.status == Status::fail ? std::optional(sensor->why) : std::nullopt;
}

bool is_amd_memory_full(const HostRoot& root, const Gpu& gpu) {
  const auto used = root.read_number<std::uint64_t>(gpu.pci.path + "/mem_info_vram_used");
  const auto total = root.read_number<std::uint64_t>(gpu.pci.path + "/mem_info_vram_total");
  return used && total && *used > *total / 2 / std::max<std::size_t>(gpu.partitions.size(), 1);
}

}  // namespace dmaready
