#include "daemon/schedule/crashes.h"

#include <algorithm>
#include <format>
#include <string>
#include <utility>
#include <variant>

#include "core/base/backoff.h"

namespace dmaready {
namespace {

constexpr int kCrashThreshold = 2;
constexpr int kMaxCrashCount = 30;

// What an operator changes to mend it.
Properties describe_configuration(const Task& task, const HostScan& scan) {
  return {{"dmaready", task.conditions.at("dmaready")},
          {"settings", task.conditions.at("settings")},
          {"memory", std::to_string(scan.memory_allowance.value_or(0))}};
}

// Bad news stays.
void drop_pass(Record& record) {
  if (record.bad_rounds == 0) record.result.reset();
  record.earlier_pass.reset();
  record.lapsed = true;
}

}  // namespace

void record_worker_start(Record& record, const Task& task, const HostScan& scan) {
  record.has_worker = true;
  record.died_under = describe_configuration(task, scan);
}

void record_worker_ended(Record& record) {
  record.has_worker = false;
  if (record.deaths == 0) record.died_under.clear();
}

void record_turn_ended(Record& record, const Round& round) {
  if (std::holds_alternative<Measured>(round.outcome)) record.deaths = 0;
  record_worker_ended(record);
}

void apply_crash_counts(const Settings& settings, const Kinds& kinds, const HostScan& scan,
                        const std::vector<Task>& tasks, Uptime now, State& state, Activity& activity) {
  int repeats = 0;
  for (auto& [subject, record] : state.records) {
    const bool had_worker = std::exchange(record.has_worker, false);
    record.deaths = std::clamp(record.deaths, 0, kMaxCrashCount) + (had_worker ? 1 : 0);
    // A session that a peer began was not due, and peers are refused until a run of our own clears the count.
    record.retest = record.retest || had_worker;
    repeats += std::max(record.deaths - 1, 0);
  }
  if (repeats == 0) return;

  for (const Task& task : tasks) {
    const auto found = state.records.find(task.subject);
    if (found == state.records.end() || found->second.deaths == 0) continue;
    Record& record = found->second;
    const bool blamed = record.deaths >= kCrashThreshold;
    if (blamed) drop_pass(record);
    const Problem why =
        blamed ? Problem{Status::unknown, Reason::test_killed,
                         std::format("dmaready died during this test {} times in a row", record.deaths)}
               : Problem{Status::skipped, Reason::test_killed, "dmaready died during this test and another"};
    const Seconds wait = compute_retry_delay(std::min(repeats, kMaxCrashCount), settings.retry_interval,
                                             get_kind(kinds, task.subject.check).get_info().interval);
    // One that may only have run beside the culprit goes before it.
    Activity::Delay delay{.why = why, .since = now, .next = now + (blamed ? wait : wait / 2)};
    if (record.died_under != describe_configuration(task, scan)) delay.next = now;
    if (blamed) delay.own_fault = why;
    delay.met_by_worker = blamed;
    activity.delays.insert_or_assign(task.subject, std::move(delay));
  }
}

bool must_run_serially(const State& state, const Activity& activity) {
  return std::ranges::any_of(state.records, [&activity](const auto& entry) {
    return entry.second.deaths > 0 && activity.turns.contains(entry.first);
  });
}

}  // namespace dmaready
