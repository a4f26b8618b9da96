#include "probes/gpu/occupancy.h"

#include <algorithm>
#include <format>

#include "core/protocol/job.h"
#include "probes/host/host_root.h"
#include "probes/host/own_process.h"
#include "probes/host/process.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kMaxAgentBytes = 256 << 20;
constexpr std::uint64_t kMaxWorkerBytes = 2ULL << 30;  // a runtime's context, and a test's buffers
constexpr std::size_t kCommLength = 15;

bool looks_like_job(const GpuUser& user) {
  return user.has_queue || !user.vram_bytes || *user.vram_bytes > kMaxAgentBytes;
}

Deferral make_busy_deferral(const GpuUser& user, const HostProcess& process) {
  const std::string who = process.name.empty()
                              ? std::format("process {}", user.host_pid)
                              : std::format("{} (pid {})", sanitize_text(process.name), user.host_pid);
  const std::string evidence =
      user.vram_bytes ? std::format("{} holds {} on the GPU{}", who, format_bytes(*user.vram_bytes),
                                    user.has_queue ? " and has a queue on it" : "")
                      : std::format("cannot tell how much of the GPU {} holds", who);
  return {{Status::skipped, Reason::gpu_busy, evidence}, process.began};
}

}  // namespace

JobDetector::JobDetector(std::vector<std::string> ignored_names)
    : JobDetector(std::move(ignored_names), is_in_nested_pid_namespace()) {}

JobDetector::JobDetector(std::vector<std::string> ignored_names, bool nested)
    : ignored_names_(std::move(ignored_names)), nested_(nested) {}

bool JobDetector::is_ignored(const std::string& name) const {
  return !name.empty() && std::ranges::any_of(ignored_names_, [&](const std::string& ignored) {
    return ignored == name || ignored.substr(0, kCommLength) == name;
  });
}

// A process that has exited loses its name before it loses its hold on the GPU.
bool JobDetector::is_exempt(int host_pid, const std::string& name) {
  if (name.empty()) return excused_.contains(host_pid);
  if (name != kWorkerName && !is_ignored(name)) {
    excused_.erase(host_pid);
    return false;
  }
  excused_.insert(host_pid);
  return true;
}

std::optional<Deferral> JobDetector::check_before_test(const HostRoot& root,
                                                       const std::vector<GpuUser>& users) {
  present_before_.clear();
  ended_before_.clear();
  own_pid_.reset();
  saw_ignored_user_ = false;
  saw_live_job_ = false;
  std::optional<Deferral> job;
  for (const GpuUser& user : users) {
    present_before_.insert(user.host_pid);
    if (!looks_like_job(user)) continue;
    const HostProcess process = read_process(root, user.host_pid);
    if (is_ignored(process.name)) saw_ignored_user_ = true;
    if (is_exempt(user.host_pid, process.name)) continue;
    const bool live = !process.name.empty() && !process.exiting;
    if (!job || (live && (!saw_live_job_ || process.began < job->job_began)))
      job = make_busy_deferral(user, process);
    saw_live_job_ = saw_live_job_ || live;
    if (!live && shows_all_processes(root)) ended_before_.insert(user.host_pid);
  }
  return job;
}

std::optional<Deferral> JobDetector::check_during_test(const HostRoot& root,
                                                       const std::vector<GpuUser>& users, int worker_pid) {
  if (std::ranges::contains(users, worker_pid, &GpuUser::host_pid)) own_pid_ = worker_pid;
  for (const GpuUser& user : users) {
    if (user.host_pid == worker_pid || ended_before_.contains(user.host_pid) || !looks_like_job(user))
      continue;
    const HostProcess process = read_process(root, user.host_pid);
    if (is_exempt(user.host_pid, process.name)) continue;
    // From a container, our worker is only a number that was not there before. So is a job, but then there
    // are two.
    const bool could_be_ours = nested_ && process.name.empty() && !present_before_.contains(user.host_pid) &&
                               user.vram_bytes.value_or(0) <= kMaxWorkerBytes;
    if (!could_be_ours || own_pid_.value_or(user.host_pid) != user.host_pid)
      return make_busy_deferral(user, process);
    own_pid_ = user.host_pid;
  }
  return std::nullopt;
}

Problem make_busy_neighbor_problem(PciAddress neighbor, const Problem& busy) {
  return {Status::skipped, Reason::nic_in_use,
          std::format("the NIC also serves {}: {}", neighbor, busy.message)};
}

}  // namespace dmaready
