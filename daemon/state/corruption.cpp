#include "daemon/state/corruption.h"

#include <algorithm>
#include <format>

#include "daemon/state/moves.h"

namespace dmaready {
namespace {

bool is_planned(const Subject& subject, const std::vector<Task>& tasks) {
  return std::ranges::contains(tasks, subject, &Task::subject);
}

}  // namespace

void CorruptionLog::add(const Finding& corrupt, const DeviceIds& ids) {
  std::erase_if(entries, [&corrupt](const Corruption& old) {
    return old.finding.subject == corrupt.subject && old.finding.mode == corrupt.mode &&
           old.finding.direction == corrupt.direction;
  });
  entries.push_back({corrupt, ids});
}

void CorruptionLog::add_suspicion(const Finding& corrupt, const DeviceIds& ids) {
  std::erase_if(suspicions, [&corrupt](const Corruption& old) {
    return old.finding.subject == corrupt.subject && old.finding.peer == corrupt.peer;
  });
  suspicions.push_back({corrupt, ids});
}

void CorruptionLog::resolve_suspicions(const Subject& subject,
                                       const std::vector<std::string>& corrupting_peers) {
  const auto is_of_path = [&subject](const Corruption& one) { return one.finding.subject == subject; };
  const auto goes = [&](const Corruption& one) {
    return is_of_path(one) && is_excused(one.finding, corrupting_peers);
  };
  std::erase_if(suspicions, goes);
  std::erase_if(entries, goes);
  const auto left = std::ranges::find_if(suspicions, is_of_path);
  if (left != suspicions.end() && std::ranges::none_of(entries, is_of_path)) entries.push_back(*left);
  std::erase_if(suspicions, is_of_path);
}

void CorruptionLog::apply_round(const Subject& subject, const Observations& observations, bool is_retest,
                                Uptime now) {
  const bool corrupt = std::ranges::any_of(observations, is_corrupt);
  for (auto entry = entries.begin(); entry != entries.end();) {
    const Finding& old = entry->finding;
    const bool verified = std::ranges::any_of(observations, [&old](const Observation& fresh) {
      return fresh.measurement && (!old.mode || fresh.mode == old.mode) &&
             (!old.direction || fresh.direction == old.direction);
    });
    bool cleared = false;
    if (old.subject == subject && corrupt) {
      *entry = {old, entry->ids};
    } else if (old.subject == subject && !verified) {
      entry->last_clean.reset();
    } else if (old.subject == subject) {
      entry->clean_time += now - entry->last_clean.value_or(now);
      entry->last_clean = now;
      entry->clean_rounds = std::min(entry->clean_rounds + 1, Corruption::kCleanRoundsNeeded);
      cleared = is_retest || (entry->clean_time >= Corruption::kCleanTimeNeeded &&
                              entry->clean_rounds == Corruption::kCleanRoundsNeeded);
    }
    entry = cleared ? entries.erase(entry) : entry + 1;
  }
}

void CorruptionLog::apply_plan(const HostScan& scan, const std::vector<Task>& tasks) {
  for (Corruption& entry : entries) {
    Subject& subject = entry.finding.subject;
    const bool clears_gpu = entry.finding.blame || is_host_only_mode(entry.finding.mode);
    subject = find_subject_after_moves(
        subject, entry.ids, clears_gpu ? FaultyComponent::port : FaultyComponent::gpu, scan, tasks);
    for (const Task& task : tasks) {
      // A state file of version 1 may know the NIC by name alone.
      Subject by_name = task.subject;
      if (by_name.port) by_name.port->card.reset();
      const bool is_ports = entry.finding.blame && task.is_peer_test_on_port(subject);
      if (subject != task.subject && subject != by_name && !is_ports) continue;
      subject = task.subject;
      entry.ids.update(task.ids);
    }
  }
}

Findings CorruptionLog::list_active(const HostScan& scan, const std::vector<Task>& tasks) const {
  Findings findings;
  for (const Corruption& entry : entries) {
    const auto& gpu = entry.finding.subject.gpu;
    if (gpu && scan.inventory.find_gpu(*gpu) == nullptr) continue;
    const bool planned = is_planned(entry.finding.subject, tasks);
    const auto hours =
        std::chrono::ceil<std::chrono::hours>(Corruption::kCleanTimeNeeded - entry.clean_time).count();
    findings.emplace_back(entry.finding).problem->message +=
        planned ? std::format("; it stands until a clean dmaready retest, or {} more hours of clean rounds",
                              std::max<long>(hours, 1))
                : "; this path is no longer tested, so it stands until dmaready forget";
  }
  return findings;
}

}  // namespace dmaready
