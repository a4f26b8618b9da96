#include "daemon/state/record.h"

#include <algorithm>
#include <functional>

namespace dmaready {
namespace {

constexpr int kValidIntervalCount = 3;
constexpr Seconds kMinRound{1};  // However short the interval, the next result takes time to make.
constexpr int kMaxBadRounds = 30;
constexpr double kSignificantDropRatio = 0.9;

bool is_clearly_less(std::optional<double> one, std::optional<double> other) {
  return one && other && *one < kSignificantDropRatio * *other;
}

std::set<Reason> get_faults(const Task& task) {
  std::set<Reason> reasons;
  for (const Problem& fault : task.faults) reasons.insert(fault.reason);
  return reasons;
}

std::optional<double> get_capacity(const Task& task) {
  return task.pair ? task.pair->capacity_bytes_per_second : std::nullopt;
}

// Whether the probes see something wrong that they did not when the test passed.
bool is_impaired(const Task& task, const TestResult& pass) {
  return task.failed_precondition.has_value() || pass.has_narrowed(task) ||
         pass.find_new_fault(task) != nullptr;
}

}  // namespace

// A version that cannot be read just now, as when a pod has the NIC, has not changed.
bool TestResult::applies_to(const Task& task) const {
  return std::ranges::none_of(task.versions, [this](const auto& fact) {
    const auto old = versions.find(fact.first);
    return old != versions.end() && old->second != fact.second;
  });
}

bool TestResult::has_narrowed(const Task& task) const {
  return is_clearly_less(get_capacity(task), measured.capacity_bytes_per_second);
}

const Problem* TestResult::find_new_fault(const Task& task) const {
  const auto fault = std::ranges::find_if(task.faults, [this](const Problem& one) {
    return one.status == Status::fail && one.fault == Fault::host && !faults.contains(one.reason);
  });
  return fault == task.faults.end() ? nullptr : &*fault;
}

Uptime Record::get_expiry(Seconds interval) const {
  const Seconds life = kValidIntervalCount * std::max(interval, kMinRound);
  return lapsed || !result ? Uptime() : std::max(result->at + life, excused_until);
}

std::optional<Record> Record::get_persistent_part() const {
  if (!result || std::ranges::none_of(result->measured.observations, marks_port_faulty)) return std::nullopt;
  Measured kept = result->measured;
  std::erase_if(kept.observations, std::not_fn(marks_port_faulty));
  return Record{
      .result = TestResult{.measured = std::move(kept), .ids = result->ids}, .retest = true, .bad_rounds = 1};
}

void Record::apply_result(const Task& task, Measured measured, bool settled, Uptime now) {
  const bool was_passing = result && bad_rounds == 0 && !lapsed && result->applies_to(task);
  if (!settled && was_passing) {
    earlier_pass = std::move(result);
    explained = is_impaired(task, *earlier_pass);
  } else if (settled || (earlier_pass && !is_impaired(task, *earlier_pass))) {
    earlier_pass.reset();
  }
  result = {std::move(measured), now, task.versions, task.conditions, get_faults(task), task.ids};
  suspension.reset();
  lapsed = retest = false;
  bad_rounds = settled ? 0 : std::min(bad_rounds + 1, kMaxBadRounds);
}

void Record::apply_round(std::optional<Problem> unconfirmed_failure, bool has_result) {
  if (!has_result && !unconfirmed_failure) return;
  unconfirmed_rounds <<= 1;
  unconfirmed_rounds[0] = unconfirmed_failure.has_value();
  if (unconfirmed_failure) unconfirmed = std::move(unconfirmed_failure);
  in_doubt = !has_result;
  retest = retest || in_doubt;
}

void Record::apply_scan(const Task& task, Uptime scan_began) {
  // The probes now watch what the last attempt met, and will see it end.
  if (task.failed_precondition && suspension && task.failed_precondition->reason == suspension->reason)
    suspension.reset();
  if (!result) return;
  result->ids.update(task.ids);
  if (!result->applies_to(task)) {
    *this = get_persistent_part().value_or(Record());
    return;
  }
  if (earlier_pass && is_impaired(task, *earlier_pass)) {
    explained = true;
  } else if (earlier_pass && explained) {
    result = std::exchange(earlier_pass, std::nullopt);
    bad_rounds = 0;
    retest = true;
  } else if (scan_began > result->at) {
    earlier_pass.reset();
  }

  const bool widened = is_clearly_less(result->measured.capacity_bytes_per_second, get_capacity(task));
  retest = retest || task.failed_precondition || task.conditions != result->conditions ||
           get_faults(task) != result->faults || result->has_narrowed(task) || widened;
}

}  // namespace dmaready
