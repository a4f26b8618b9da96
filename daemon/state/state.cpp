#include "daemon/state/state.h"

#include <algorithm>

#include "daemon/state/moves.h"

namespace dmaready {
namespace {

// All at once, since one port may take another's address. A port that has taken it may have taken the cable
// too, so it is blamed as well until it passes.
void move_blame(std::map<Subject, Record>& records, const HostScan& scan, const std::vector<Task>& tasks) {
  std::map<Subject, Record> moved;
  for (auto& [subject, record] : records) {
    const auto blame = record.get_persistent_part();
    if (!blame || !record.result) continue;
    const Subject now =
        find_subject_after_moves(subject, record.result->ids, FaultyComponent::port, scan, tasks);
    if (now.port == subject.port) continue;
    moved.emplace(now, *blame);
    record.result->ids = {};
    if (!std::ranges::contains(tasks, subject, &Task::subject)) record = {};
  }
  for (auto& [subject, record] : moved) records.insert_or_assign(subject, std::move(record));
}

// A port is tested with the first GPU that it serves, and stays condemned if that becomes another.
void inherit_blame(std::map<Subject, Record>& records, const Task& task) {
  for (const auto& [subject, record] : records) {
    if (subject == task.subject || !task.is_peer_test_on_port(subject)) continue;
    auto blame = record.get_persistent_part();
    if (!blame) continue;
    records.erase(Subject(subject));
    records.insert_or_assign(task.subject, std::move(*blame));
    return;
  }
}

}  // namespace

const Record* State::find(const Task& task) const {
  const auto found = records.find(task.subject);
  if (found == records.end() || (found->second.result && !found->second.result->applies_to(task)))
    return nullptr;
  return &found->second;
}

void State::synchronize_clock(ClockReading now) {
  // Both clocks are read in whole seconds, so their difference varies by one.
  constexpr std::chrono::seconds kRoundingError{1};
  const auto step = now.time - clock.to_wall_time(now.uptime);
  const bool is_same_boot = !boot_id.empty() && clock.boot_id == boot_id;
  // Dropped, so that a clock that is behind after a reboot cannot revive it.
  if (is_same_boot && !is_paused(now)) set_pause(Seconds::zero(), now);
  if (clock.boot_id == boot_id && std::chrono::abs(step) <= kRoundingError) return;

  if (is_same_boot) {
    clock.total_step += step;
    if (paused_until) *paused_until += step;
  } else if (paused_until && pause_length) {
    // Only the wall clock measures the downtime. If it is behind, the pause's length is the limit.
    paused_until = std::min(*paused_until, now.time + *pause_length);
  }
  clock.boot_id = boot_id;
  clock.boot_time += step;
}

void State::set_pause(Seconds length, ClockReading now) {
  pause_length.reset();
  if (length > Seconds::zero()) pause_length = std::chrono::ceil<std::chrono::seconds>(length);
  paused_until =
      pause_length.transform([&](auto seconds) { return clock.to_wall_time(now.uptime) + seconds; });
}

void State::keep_persistent_records() {
  for (const auto& [subject, record] : std::exchange(records, {})) {
    if (auto lasting = record.get_persistent_part()) records.emplace(subject, std::move(*lasting));
  }
}

void State::apply_boot_id(const std::string& running_boot) {
  if (running_boot.empty() || running_boot != boot_id) {
    keep_persistent_records();
    unread.erase("records");
    for (Corruption& entry : corruption.entries) entry.last_clean.reset();
  }
  boot_id = running_boot;
}

void State::apply_scan(const HostScan& scan, const std::vector<Task>& tasks, Uptime began) {
  if (scan.different_machine)
    *this = {
        .boot_id = scan.boot_id, .clock = clock, .paused_until = paused_until, .pause_length = pause_length};
  if (!scan.boot_id.empty()) apply_boot_id(scan.boot_id);
  memory = scan.memory;
  corruption.apply_plan(scan, tasks);
  history.drop_retired(tasks);

  move_blame(records, scan, tasks);
  for (const Task& task : tasks) inherit_blame(records, task);

  std::map<Subject, const Task*> planned;
  for (const Task& task : tasks) planned.emplace(task.subject, &task);
  for (auto& [subject, record] : records) {
    // A device that is away keeps its record, so leaving the bus does not clear its failure.
    if (const auto task = planned.find(subject); task != planned.end()) {
      record.apply_scan(*task->second, began);
    } else {
      record.retest = true;
    }
  }
}

void State::resolve_corruption(const Subject& subject, const std::vector<std::string>& corrupting_peers) {
  corruption.resolve_suspicions(subject, corrupting_peers);
  const auto record = records.find(subject);
  if (record == records.end()) return;
  auto& result = record->second.result;
  const auto goes = [&](const Observation& observation) { return is_excused(observation, corrupting_peers); };
  if (result && std::erase_if(result->measured.observations, goes) > 0 &&
      result->measured.observations.empty())
    result.reset();
}

void State::forget_untestable_corruption(const std::vector<Task>& tasks) {
  std::erase_if(corruption.entries, [&](const Corruption& entry) {
    const auto task = std::ranges::find(tasks, entry.finding.subject, &Task::subject);
    if (task == tasks.end()) return true;
    const Record* record = find(*task);
    if (record == nullptr || !record->result || record->bad_rounds > 0 || !entry.finding.mode) return false;
    return std::ranges::none_of(record->result->measured.observations, [&](const Observation& observation) {
      return observation.mode == entry.finding.mode && observation.get_status() != Status::unsupported;
    });
  });
}

void State::drop_passes() {
  std::erase_if(records,
                [](const auto& entry) { return entry.second.bad_rounds == 0 && !entry.second.suspension; });
  for (auto& [subject, record] : records) record.earlier_pass.reset();
}

}  // namespace dmaready
