#include "daemon/verdict/anonymous.h"

#include <algorithm>

namespace dmaready {
namespace {

// What stands in for the message, for each reason whose message may name a pod or a process; else null.
const char* format_anonymous_message(std::optional<Reason> reason) {
  if (reason == Reason::gpu_busy) return "a job holds the GPU";
  if (reason == Reason::nic_in_use) return "a job holds the NIC, or another GPU that it serves";
  if (reason == Reason::gpu_held_by_dead_process) return "a job that has ended still holds the GPU";
  return nullptr;
}

void redact_job_name(Finding& finding) {
  const char* const message = format_anonymous_message(finding.get_reason());
  if (finding.problem && message != nullptr) finding.problem->message = message;
}

}  // namespace

std::optional<Report> redact_job_names(const Report& report) {
  if (std::ranges::none_of(report.findings, format_anonymous_message, &Finding::get_reason))
    return std::nullopt;
  Report told = report;
  for (Finding& finding : told.findings) redact_job_name(finding);
  for (auto& [address, gpu] : told.gpus) {
    if (gpu.why) redact_job_name(*gpu.why);
  }
  return told;
}

std::optional<History> redact_job_names(const History& history) {
  if (std::ranges::none_of(history.episodes, format_anonymous_message, &Episode::reason)) return std::nullopt;
  History told = history;
  for (Episode& episode : told.episodes) {
    if (const char* const message = format_anonymous_message(episode.reason)) episode.message = message;
  }
  return told;
}

}  // namespace dmaready
