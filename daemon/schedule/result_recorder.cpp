#include "daemon/schedule/result_recorder.h"

#include <algorithm>

#include "core/base/backoff.h"

namespace dmaready {
namespace {

constexpr Seconds kIdlePollInterval{1};

// A device that the worker found down or gone is the probes' to watch, so it suspends a result and replaces
// none.
bool is_transient_state(const Observation& observation) {
  const auto reason = observation.get_reason();
  return !observation.mode && has_failed(observation) &&
         (reason == Reason::port_down || reason == Reason::device_missing);
}

}  // namespace

void ResultRecorder::record_corruption(const Subject& subject, const DeviceIds& ids,
                                       const Observation& corrupt, Timestamp now) {
  Finding finding(subject, corrupt);
  finding.measured_at = now;
  state_.corruption.add(finding, ids);
}

void ResultRecorder::apply_round(const Task& task, const Round& round, bool is_retest, double jitter,
                                 Uptime now) {
  if (state_.find(task) == nullptr) state_.records[task.subject] = {};
  Record& record = state_.records.at(task.subject);
  Activity::Counts& counts = activity_.counts[{task.subject.check, task.subject.gpu}];
  // A failure that the standing result already has, in a spare mode, is no news.
  const bool known = round.unconfirmed && record.result && std::holds_alternative<Deferral>(round.outcome) &&
                     std::ranges::contains(record.result->measured.observations, round.unconfirmed->reason,
                                           &Observation::get_reason);
  const auto unconfirmed = known ? std::nullopt : round.unconfirmed;
  if (unconfirmed) ++counts.failures[{unconfirmed->reason, false}];
  record.in_doubt = record.in_doubt || unconfirmed;

  const auto* measured = std::get_if<Measured>(&round.outcome);
  const Findings graded =
      measured != nullptr ? get_kind(kinds_, task.subject.check).grade(task, *measured) : Findings();
  for (const Finding& finding : graded) {
    if (is_corrupt(finding)) record_corruption(task.subject, task.ids, finding, measured->at);
  }
  state_.corruption.apply_round(task.subject, measured != nullptr ? measured->observations : Observations(),
                                is_retest, now);
  state_.resolve_corruption(task.subject, round.corrupting_peers);

  const Finding* own_fault = find_own_fault(task, graded);
  bool has_result = false;
  if (measured == nullptr) {
    apply_deferral(task, std::get<Deferral>(round.outcome), round.started_worker, now);
  } else if (graded.size() == 1 && is_transient_state(graded.front())) {
    apply_deferral(task, {*graded.front().problem}, true, now);
  } else if (own_fault != nullptr && record.result &&
             std::ranges::none_of(record.result->measured.observations, is_own_fault)) {
    Deferral deferral{*own_fault->problem};
    deferral.why.status = Status::skipped;
    apply_deferral(task, deferral, true, now);
  } else {
    apply_result(task, *measured, graded, now);
    record.jitter = jitter;
    has_result = true;
  }
  record.apply_round(unconfirmed, has_result);
}

// One that left the task's first capability open, with nothing held against the hardware.
const Finding* ResultRecorder::find_own_fault(const Task& task, const Findings& graded) const {
  const auto own = std::ranges::find_if(graded, is_own_fault);
  if (own == graded.end() ||
      std::ranges::any_of(graded, [](const Finding& one) { return has_failed(one) && !is_own_fault(one); }))
    return nullptr;
  Evidence evidence;
  for (const Finding& finding : graded) evidence.push_back(&finding);
  const TestKind& kind = get_kind(kinds_, task.subject.check);
  return kind.evaluate(kind.get_info().capabilities.front(), evidence, evidence).answer == Tristate::yes
             ? nullptr
             : &*own;
}

void ResultRecorder::apply_result(const Task& task, const Measured& measured, const Findings& graded,
                                  Uptime now) {
  Record& record = state_.records.at(task.subject);
  const bool settled = get_kind(kinds_, task.subject.check).is_settled(task, graded);
  record.apply_result(task, measured, settled, now);
  state_.history.add_figures(task, measured);
  activity_.delays.erase(task.subject);

  Activity::Counts& counts = activity_.counts[{task.subject.check, task.subject.gpu}];
  const auto failure = std::ranges::find_if(graded, has_failed);
  ++(failure == graded.end() ? counts.passed : counts.failed);
  if (failure != graded.end()) ++counts.failures[{failure->problem->reason, true}];

  // What this test has found bears on the GPU's others: one that was sick may be well again, and a new
  // failure may be the GPU's own.
  const bool newly_failed = failure != graded.end() && record.bad_rounds == 1;
  for (auto& [subject, other] : state_.records) {
    if (subject.gpu != task.subject.gpu || subject == task.subject || !other.result) continue;
    const bool was_sick = std::ranges::any_of(other.result->measured.observations, shows_unhealthy_gpu);
    const bool comes_first = !task.claim.urgent && subject.check != task.subject.check;
    other.retest = other.retest || (settled && was_sick) || (newly_failed && comes_first);
  }
}

void ResultRecorder::apply_deferral(const Task& task, const Deferral& deferral, bool started_worker,
                                    Uptime now) {
  Problem why = deferral.why;
  if (why.reason == Reason::paused) return;
  Record& record = state_.records[task.subject];
  // KFD takes a while to drop a large job.
  const bool was_suspended = record.suspension && record.suspension->reason == why.reason;
  if (why.reason == Reason::gpu_held_by_dead_process &&
      (was_suspended || has_deferral_timed_out(task, why.reason, now)))
    why.status = Status::fail;
  record.suspension = why.status == Status::fail ? std::optional(why) : std::nullopt;
  record.retest = record.retest || record.suspension;

  const auto old = activity_.delays.find(task.subject);
  const bool same = old != activity_.delays.end() && old->second.why.reason == why.reason;
  Activity::Delay delay{
      .why = why, .since = same ? old->second.since : now, .turns = same ? old->second.turns + 1 : 0};
  if (why.fault == Fault::container && why.reason != Reason::write_budget_spent) {
    delay.own_fault = why;
    delay.met_by_worker = started_worker;
  }
  if (!started_worker && old != activity_.delays.end() && old->second.met_by_worker) {
    delay.own_fault = old->second.own_fault;
    delay.met_by_worker = true;
  }

  // A job vouches for a result only if it began while that stood, and nothing has cast doubt on it.
  const bool unbroken = old != activity_.delays.end() && old->second.excuses;
  const bool began_too_late = !unbroken && deferral.job_began > record.get_expiry(get_interval(task));
  delay.excuses = extends_validity(why.reason) && !record.in_doubt && !delay.own_fault && !began_too_late;
  if (delay.excuses || unbroken) {
    extend_validity(task, now);
  } else if (why.reason != Reason::gpu_not_responding) {
    expire_unless_extended(task, now);
  }
  delay.next = now + compute_deferral_delay(task, delay, started_worker);
  if (why.reason == Reason::gpu_load_unexplained)
    delay.next = std::min(delay.next, delay.since + get_sensor_timeout());
  activity_.delays.insert_or_assign(task.subject, std::move(delay));
}

Seconds ResultRecorder::compute_deferral_delay(const Task& task, const Activity::Delay& delay,
                                               bool started_worker) const {
  const Record& record = state_.records.at(task.subject);
  const int attempt_count = delay.turns + 1;
  const bool for_job = delay.why.reason == Reason::gpu_busy || delay.why.reason == Reason::nic_in_use;
  if (started_worker && !for_job)
    return compute_retry_delay(attempt_count, settings_.retry_interval, get_interval(task));
  if (record.result && !record.lapsed && !record.suspension) return settings_.probe_interval;
  // With no result to stand on, the first idle gap must not be missed; but a worker is too dear to start so
  // often.
  return compute_retry_delay(started_worker ? attempt_count : 1, kIdlePollInterval, settings_.probe_interval);
}

void ResultRecorder::apply_failed_precondition(const Task& task, bool is_new, Uptime now) {
  state_.corruption.apply_round(task.subject, {}, false, now);
  if (task.failed_precondition->status != Status::skipped) return;
  // Unlike a pod, a link that was set down says nothing of the time before we saw it.
  if (is_new && task.failed_precondition->reason == Reason::port_disabled) expire_unless_extended(task, now);
  extend_validity(task, now);
}

void ResultRecorder::apply_pause(const Task& task, Uptime now) {
  state_.corruption.apply_round(task.subject, {}, false, now);
  extend_validity(task, now);
}

void ResultRecorder::extend_validity(const Task& task, Uptime now) {
  const auto record = state_.records.find(task.subject);
  if (record == state_.records.end() || !record->second.result) return;
  // In long steps, since each is a write of the state file.
  const Seconds step = get_interval(task) + 3 * settings_.probe_interval;
  if (record->second.excused_until < now + step / 2) record->second.excused_until = now + step;
}

void ResultRecorder::expire_unless_extended(const Task& task, Uptime now) {
  const auto record = state_.records.find(task.subject);
  if (record == state_.records.end() || !record->second.result) return;
  const auto delay = activity_.delays.find(task.subject);
  if (delay != activity_.delays.end() && delay->second.excuses) return;
  record->second.lapsed = now >= record->second.get_expiry(get_interval(task));
}

Seconds ResultRecorder::get_sensor_timeout() const {
  Seconds shortest = Seconds::max();
  for (const auto& kind : kinds_) shortest = std::min(shortest, kind->get_info().interval);
  return shortest;
}

bool ResultRecorder::may_ignore_load(const Task& task, Uptime now) const {
  if (activity_.delays.contains(task.subject))
    return has_deferral_timed_out(task, Reason::gpu_load_unexplained, now);
  const Record* record = state_.find(task);
  return record != nullptr && record->result &&
         now >= record->result->at + get_interval(task) + get_sensor_timeout();
}

bool ResultRecorder::has_deferral_timed_out(const Task& task, Reason reason, Uptime now) const {
  const auto delay = activity_.delays.find(task.subject);
  return delay != activity_.delays.end() && delay->second.why.reason == reason &&
         now >= delay->second.since + get_sensor_timeout();
}

}  // namespace dmaready
