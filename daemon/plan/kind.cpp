#include "daemon/plan/kind.h"

#include <algorithm>
#include <expected>

#include "core/base/version.h"

namespace dmaready {

Attempt<Answer> TestKind::answer_question(const Question& /*question*/, const Task& /*task*/,
                                          const HostScan& /*scan*/, RunTrigger /*occasion*/,
                                          Timestamp /*now*/, Json& /*memory*/) const {
  return std::unexpected(
      Problem{Status::fail, Reason::worker_crashed, "the worker asked what its test has no need to know"});
}

Findings TestKind::grade(const Task& task, const Measured& measured) const {
  Findings findings;
  for (const Observation& observation : measured.observations) {
    Finding& finding = findings.emplace_back(task.subject, observation);
    if (!finding.subject.gpu && observation.gpu_index < task.gpus.size())
      finding.subject.gpu = task.gpus[observation.gpu_index].pci.address;
    finding.measured_at = measured.at;
    if (finding.measurement) apply_floor(finding, task, measured);
  }
  return findings;
}

std::uint64_t TestKind::get_worker_memory(const Task& task) const {
  constexpr std::uint64_t kWorkerItself = 32 << 20;
  constexpr std::uint64_t kGpuRuntime = 192 << 20;  // with HIP's compiler at work
  // ROCr maps one of these for each queue on a whole MI300X; other GPUs' are smaller. The driver may move
  // them to VRAM, but they begin as this process's pages.
  constexpr std::uint64_t kSaveArea = 178 << 20;
  constexpr std::uint64_t kComputeQueues = 2;
  constexpr std::uint64_t kCopyEngines = 16;

  // HIP makes a queue on whichever copy engine is idle, so in the end it may have one on each.
  const std::uint64_t queues = kComputeQueues + (measures_gpu_copies(task.test) ? kCopyEngines : 0);
  std::uint64_t bytes = kWorkerItself + get_host_buffers(task);
  for (const Gpu& gpu : task.gpus)
    bytes += kGpuRuntime + (gpu.vendor == GpuVendor::amd ? queues * kSaveArea : 0);
  return bytes;
}

const TestKind& get_kind(const Kinds& kinds, Check check) {
  return **std::ranges::find(kinds, check, [](const auto& kind) { return kind->get_info().check; });
}

Findings make_findings(const Kinds& kinds, const Task& task, const Outcome& outcome) {
  if (const auto* deferral = std::get_if<Deferral>(&outcome)) return {{task.subject, deferral->why}};
  return get_kind(kinds, task.subject.check).grade(task, std::get<Measured>(outcome));
}

Options make_setting_options(Settings& settings, const Kinds& kinds, SettingGroup group) {
  Options options = make_setting_options(settings, group);
  for (const auto& kind : kinds) options.append_range(kind->get_options(group));
  return options;
}

std::vector<Task> plan_tasks(const Kinds& kinds, const HostScan& scan, const Settings& settings) {
  std::vector<Task> tasks;
  for (const auto& kind : kinds) tasks.append_range(kind->plan(scan));
  for (Task& task : tasks) {
    task.scheduled = true;
    task.claim.memory_bytes = get_kind(kinds, task.subject.check).get_worker_memory(task);
    task.conditions["dmaready"] = kVersion;
    task.conditions["settings"] = settings.fingerprint;
  }
  return tasks;
}

void mark_slow(Finding& figure, Status status, std::string evidence, std::string fix) {
  if (figure.problem && status == Status::warn) return;
  Problem slow(status, Reason::below_floor, std::move(evidence), std::move(fix));
  if (figure.problem) {
    slow.message += "; " + figure.problem->message;
    slow.fix = figure.problem->fix;
    slow.likely_cause = figure.problem->reason;
  }
  figure.problem = std::move(slow);
}

}  // namespace dmaready
