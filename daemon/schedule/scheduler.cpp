#include "daemon/schedule/scheduler.h"

#include <algorithm>
#include <cmath>
#include <expected>
#include <ranges>

#include "core/base/backoff.h"
#include "daemon/schedule/crashes.h"

namespace dmaready {
namespace {

constexpr Seconds kMaxSleep{60};
constexpr Seconds kScanSlack{5};
constexpr Seconds kTestSlack{12};  // for asking the kubelet, and for a killed worker to go

Uptime compute_scan_deadline(const Settings& settings, Uptime last) {
  return last + 3 * settings.probe_interval + kScanSlack;
}

Uptime compute_run_deadline(const Settings& settings, Uptime start) {
  return start + 2 * settings.worker_timeout + kTestSlack;
}

bool defers_whole_gpu(Reason reason) {
  using enum Reason;
  return reason == gpu_busy || reason == gpu_load_unexplained || reason == gpu_use_unknown ||
         reason == kubelet_silent || reason == gpu_held_by_dead_process || reason == gpu_not_responding;
}

}  // namespace

Scheduler::Scheduler(const Settings& settings, const Kinds& kinds, State state, HostScan identity,
                     ClockReading now, std::uint32_t seed)
    : settings_(settings),
      kinds_(kinds),
      state_(std::move(state)),
      scan_(std::move(identity)),
      random_(seed) {
  state_.apply_boot_id(scan_.boot_id);
  state_.synchronize_clock(now);
  // Whatever was wrong with our own set-up, a restart is how it gets mended.
  for (auto& [subject, record] : state_.records) {
    record.retest =
        record.retest ||
        (record.result && std::ranges::any_of(record.result->measured.observations, is_own_fault));
  }
  activity_.scan_overdue_at = compute_scan_deadline(settings_, now.uptime);
}

void Scheduler::on_scan(HostScan scan, const Properties& library_stamps, Uptime began, ClockReading now) {
  if (forgot_at_ > began) return;  // it drew on what was to be forgotten
  scan_ = std::move(scan);
  const auto before = std::exchange(tasks_, plan_tasks(kinds_, scan_, settings_));
  state_.apply_scan(scan_, tasks_, began);
  state_.synchronize_clock(now);
  if (std::exchange(forgot_at_, std::nullopt)) state_.forget_untestable_corruption(tasks_);
  record_changes(before, library_stamps, now.uptime);
  if (!activity_.scanned_at)
    apply_crash_counts(settings_, kinds_, scan_, tasks_, now.uptime, state_, activity_);
  activity_.scan_overdue_at = compute_scan_deadline(settings_, now.uptime);
  activity_.scanned_at = now.time;
  if (retests_.needs_scan(began)) {
    std::set<Subject> subjects = find_runnable(now.uptime);
    for (const Task& task : tasks_) {
      if (!task.meets_peer && !retests_.get_scope().everything) subjects.erase(task.subject);
    }
    retests_.plan(std::move(subjects));
  }
  needs_publish_ = true;
}

void Scheduler::record_changes(const std::vector<Task>& before, const Properties& library_stamps,
                               Uptime now) {
  // A stamp that the worker sees differently from us must not cause a retest at every scan.
  const auto is_replaced = [&](const LoadedLibrary& library) {
    const auto stamp = library_stamps.find(library.path);
    if (stamp == library_stamps.end() || stamp->second == library.stamp) return false;
    return !library_stamps_.contains(library.path) || library_stamps_.at(library.path) != stamp->second;
  };
  std::map<Subject, const Task*> earlier;
  for (const Task& task : before) earlier.emplace(task.subject, &task);

  std::set<Subject> testable;
  for (const Task& task : tasks_) {
    activity_.counts[{task.subject.check, task.subject.gpu}];
    if (!task.failed_precondition) testable.insert(task.subject);
    const auto old = earlier.find(task.subject);
    if (task.failed_precondition)
      evidence_.apply_failed_precondition(task, old == earlier.end() || !old->second->failed_precondition,
                                          now);

    bool changed = old == earlier.end() || old->second->conditions != task.conditions ||
                   old->second->versions != task.versions;
    const auto record = state_.records.find(task.subject);
    if (record != state_.records.end() && record->second.result &&
        std::ranges::any_of(record->second.result->measured.libraries, is_replaced)) {
      changed = record->second.retest = true;
    }
    if (const auto delay = activity_.delays.find(task.subject); changed && delay != activity_.delays.end())
      delay->second.next = now;
  }
  library_stamps_ = library_stamps;

  std::erase_if(activity_.delays, [&](const auto& delay) { return !testable.contains(delay.first); });
  std::erase_if(activity_.turns, [&](const auto& turn) {
    return !testable.contains(turn.first) && !running_.contains(turn.first);
  });
  for (auto& [subject, turn] : activity_.turns) turn.voided = turn.voided || !testable.contains(subject);
}

void Scheduler::on_test_progress(const Subject& subject, Uptime now) {
  activity_.turns.at(subject).overdue_at = compute_run_deadline(settings_, now);
}

std::uint64_t Scheduler::on_worker_starting(const Task& task) {
  record_worker_start(state_.records[task.subject], task, scan_);
  needs_publish_ = true;
  return ++orders_;
}

std::uint64_t Scheduler::on_corruption(const Subject& subject, const Observation& corrupt, Timestamp now) {
  evidence_.record_corruption(subject, get_device_ids(subject, scan_), corrupt, now);
  needs_publish_ = true;
  return ++orders_;
}

void Scheduler::on_suspected_corruption(const Subject& subject, const Observation& corrupt, Timestamp now) {
  Finding finding(subject, corrupt);
  finding.measured_at = now;
  state_.corruption.add_suspicion(finding, get_device_ids(subject, scan_));
  needs_publish_ = true;
}

Attempt<Answer> Scheduler::on_worker_question(const Task& task, const Question& question,
                                              std::optional<RunTrigger> occasion, ClockReading now) {
  const TestKind& kind = get_kind(kinds_, task.subject.check);
  if (!occasion) {
    const Record* record = state_.find(task);
    const bool early = record != nullptr && record->result && !activity_.turns.at(task.subject).is_retest &&
                       compute_test_interval(task, *record) < kind.get_info().interval;
    const bool failed = early && std::ranges::any_of(kind.grade(task, record->result->measured), has_failed);
    occasion = failed ? RunTrigger::after_failure : early ? RunTrigger::after_doubt : RunTrigger::routine;
  }
  needs_publish_ = true;
  return kind.answer_question(question, task, scan_, *occasion, state_.clock.to_steady_time(now.uptime),
                              state_.kind_memories[std::string(get_name(task.subject.check))]);
}

void Scheduler::on_test_ended(const Task& task, const Round& round, ClockReading now) {
  const auto turn = activity_.turns.extract(task.subject);
  running_.erase(task.subject);
  retests_.on_task_ended(task.subject);
  if (const auto noted = state_.records.find(task.subject); noted != state_.records.end()) {
    needs_publish_ = needs_publish_ || noted->second.has_worker;
    record_turn_ended(noted->second, round);
  }
  // Whatever it found, the probes have the better explanation. Nothing explains wrong data away.
  if (turn && turn.mapped().voided) {
    for (const Finding& finding : make_findings(kinds_, task, round.outcome)) {
      if (is_corrupt(finding)) on_corruption(task.subject, finding, now.time);
    }
    state_.resolve_corruption(task.subject, round.corrupting_peers);
    return;
  }

  const auto shown = [&] {
    const auto delay = activity_.delays.find(task.subject);
    return delay == activity_.delays.end()
               ? std::nullopt
               : std::optional(
                     std::tuple(delay->second.why.reason, delay->second.why.status, delay->second.excuses));
  };
  const auto before = shown();
  evidence_.apply_round(task, round, turn && turn.mapped().is_retest,
                        std::uniform_real_distribution(0.9, 1.1)(random_), now.uptime);
  const auto* deferral = std::get_if<Deferral>(&round.outcome);
  if (turn && turn.mapped().is_retest && deferral == nullptr && !shown())
    retests_.on_task_result(task.subject);
  if (round.with_named_peer)
    retests_.on_peer_problem(Finding(task.subject, {.problem = round.with_named_peer}));
  if (deferral != nullptr) propagate_deferral(task, *deferral, now.uptime);
  needs_publish_ = needs_publish_ || deferral == nullptr || round.unconfirmed || shown() != before ||
                   (turn && turn.mapped().overdue_at <= now.uptime);

  // The host may have changed under the test, and a fresh look may explain a failure.
  Record& record = state_.records.at(task.subject);
  if (const auto current = std::ranges::find(tasks_, task.subject, &Task::subject); current != tasks_.end())
    record.apply_scan(*current, {});
  is_scan_requested_ = is_scan_requested_ || (deferral == nullptr && record.earlier_pass);
}

// The GPU's other waiting tests would only find the same.
void Scheduler::propagate_deferral(const Task& task, const Deferral& deferral, Uptime now) {
  if (!defers_whole_gpu(deferral.why.reason)) return;
  for (const Task& other : tasks_) {
    if (other.subject.gpu != task.subject.gpu || running_.contains(other.subject) ||
        activity_.turns.erase(other.subject) == 0)
      continue;
    needs_publish_ = needs_publish_ || !activity_.delays.contains(other.subject);
    evidence_.apply_round(other, {deferral, std::nullopt, false}, false, 1, now);
    // They come due together, and so share the next answer too.
    activity_.delays.at(other.subject).next = activity_.delays.at(task.subject).next;
    retests_.on_task_dropped(other.subject);
  }
}

const Task* Scheduler::find_session_task(const NicPort& rail) const {
  const auto task = std::ranges::find_if(
      tasks_, [&](const Task& one) { return one.meets_peer && one.subject.port == rail; });
  return task == tasks_.end() ? nullptr : &*task;
}

Attempt<Task> Scheduler::hold_rail(const NicPort& rail, ClockReading now) {
  const Task* task = find_session_task(rail);
  const auto refuse = [](Reason reason, const char* evidence) {
    return std::unexpected(Problem{Status::skipped, reason, evidence});
  };
  if (task == nullptr) return refuse(Reason::device_missing, "the rail is gone");
  if (task->failed_precondition) return std::unexpected(*task->failed_precondition);
  if (state_.is_paused(now) || now.uptime >= activity_.scan_overdue_at)
    return refuse(Reason::paused, "transfers are stopped");

  // The node's own urgent tests go first. So does its own round, after a session has killed the daemon.
  std::vector<const Claim*> waiting = {&task->claim};
  for (const Task& other : tasks_) {
    if (other.claim.urgent && activity_.turns.contains(other.subject) && !running_.contains(other.subject))
      waiting.push_back(&other.claim);
  }
  const Record* record = state_.find(*task);
  const bool deadly = record != nullptr && record->deaths > 0 && !running_.contains(task->subject);
  if (deadly || !std::ranges::contains(find_startable_now(waiting), 0))
    return refuse(Reason::test_in_progress, "another test has the devices");
  activity_.holds[task->subject] = {task->claim, compute_run_deadline(settings_, now.uptime)};
  return *task;
}

void Scheduler::release(const Subject& subject) {
  if (activity_.holds.erase(subject) > 0) {
    if (const auto record = state_.records.find(subject); record != state_.records.end())
      record_worker_ended(record->second);
    needs_publish_ = true;
  } else if (running_.contains(subject)) {
    running_[subject] = {};
  }
}

Result<std::uint64_t> Scheduler::retest(ClockReading now, const std::string& peer) {
  if (!peer.empty() && std::ranges::none_of(tasks_, &Task::meets_peer))
    return make_error("there is no rail to test with a peer: set --peers and --fabric-secret-file");
  if (state_.is_paused(now))
    return make_error("transfers are paused until {}; run dmaready resume",
                      format_time(*state_.paused_until));
  return retests_.request(peer);
}

std::uint64_t Scheduler::pause(Seconds length, ClockReading now) {
  for (const Task& task : tasks_) {
    if (!state_.is_paused(now) && !task.failed_precondition)
      evidence_.expire_unless_extended(task, now.uptime);
  }
  state_.set_pause(length, now);
  needs_publish_ = true;
  return ++orders_;
}

std::uint64_t Scheduler::forget(ClockReading now) {
  state_.memory = NodeMemory::make_reset();
  state_.history.forget();
  for (const auto& kind : kinds_)
    kind->forget(state_.kind_memories[std::string(get_name(kind->get_info().check))]);
  std::erase_if(state_.records,
                [](const auto& entry) { return entry.second.get_persistent_part().has_value(); });
  for (auto& [subject, record] : state_.records) record.retest = true;
  for (auto& [subject, delay] : activity_.delays) delay.next = now.uptime;
  if (!std::exchange(forgot_at_, now.uptime)) orders_before_forget_ = orders_;
  is_scan_requested_ = true;
  return ++orders_;
}

Seconds Scheduler::compute_test_interval(const Task& task, const Record& record) const {
  return compute_retry_delay(record.bad_rounds, settings_.retry_interval,
                             get_kind(kinds_, task.subject.check).get_info().interval);
}

std::optional<Uptime> Scheduler::compute_due_time(const Task& task) const {
  if (task.failed_precondition || activity_.turns.contains(task.subject)) return std::nullopt;
  if (retests_.is_pending(task.subject) || woken_.contains(task.subject)) return Uptime();
  if (const auto delay = activity_.delays.find(task.subject); delay != activity_.delays.end())
    return delay->second.next;
  const Record* record = state_.find(task);
  if (record == nullptr || !record->result || record->retest) return Uptime();
  return record->result->at + compute_test_interval(task, *record) * record->jitter;
}

// Those that have no failed precondition, and do not wait for a test that has hung.
std::set<Subject> Scheduler::find_runnable(Uptime now) const {
  const auto claims = list_claims();
  std::set<Subject> subjects;
  for (const Task& task : tasks_) {
    const bool blocked = std::ranges::any_of(claims, [&](const auto& claim) {
      return activity_.is_overdue(claim.first, now) && claim.second->overlaps(task.claim);
    });
    if (!task.failed_precondition && !blocked) subjects.insert(task.subject);
  }
  return subjects;
}

void Scheduler::queue_due_tests(Uptime now) {
  for (const Task& task : tasks_) {
    const auto due = compute_due_time(task);
    if (due && *due <= now) activity_.turns[task.subject] = {now};
    if (due && *due > now) deadline_ = std::min(deadline_, *due);
  }
}

std::vector<std::pair<Subject, const Claim*>> Scheduler::list_claims() const {
  std::vector<std::pair<Subject, const Claim*>> claims;
  claims.reserve(running_.size() + activity_.holds.size());
  for (const auto& [subject, claim] : running_) claims.emplace_back(subject, &claim);
  for (const auto& [subject, hold] : activity_.holds) claims.emplace_back(subject, &hold.claim);
  return claims;
}

std::vector<std::size_t> Scheduler::find_startable_now(const std::vector<const Claim*>& waiting) const {
  std::vector<const Claim*> in_use;
  for (const auto& [subject, claim] : list_claims()) {
    if (!claim->devices.empty()) in_use.push_back(claim);
  }
  return find_startable(waiting, in_use, must_run_serially(state_, activity_) ? 0 : scan_.memory_allowance);
}

// Urgent tests that are slower than their interval leave no gap for the others. So each makes way once for a
// test that has waited that long, unless a hung test may be what it waits for.
bool Scheduler::must_yield(const std::vector<const Task*>& queued, Uptime now) const {
  const auto urgent = std::ranges::find_if(queued, [](const Task* task) { return task->claim.urgent; });
  if (urgent == queued.end() || activity_.has_overdue_task(now)) return false;
  const Uptime since = activity_.turns.at((*urgent)->subject).since;
  return since > last_yield_at_ && since - activity_.turns.at(queued.front()->subject).since >
                                       get_kind(kinds_, (*urgent)->subject.check).get_info().interval;
}

void Scheduler::start_queued_tests(Uptime now, std::vector<Action>& actions) {
  std::vector<const Task*> queued;
  for (const Task& task : tasks_) {
    if (activity_.turns.contains(task.subject) && !running_.contains(task.subject)) queued.push_back(&task);
  }
  std::ranges::stable_sort(queued, {},
                           [this](const Task* task) { return activity_.turns.at(task->subject).since; });
  if (must_yield(queued, now)) {
    if (find_startable_now({&queued.front()->claim}).empty()) return;
    actions.emplace_back(start_test(*queued.front(), now));
    queued.erase(queued.begin());
    last_yield_at_ = now;
  }
  const auto waiting = queued | std::views::transform([](const Task* task) { return &task->claim; }) |
                       std::ranges::to<std::vector>();
  for (const std::size_t position : find_startable_now(waiting))
    actions.emplace_back(start_test(*queued[position], now));
}

StartTest Scheduler::start_test(const Task& task, Uptime now) {
  running_[task.subject] = task.claim;
  const bool is_retest = activity_.turns.at(task.subject).is_retest = retests_.is_pending(task.subject);
  woken_.erase(task.subject);
  retests_.on_task_started(task.subject);
  on_test_progress(task.subject, now);
  // Stored, so that a restart in mid-test does not forget that it was wanted.
  if (const auto record = state_.records.find(task.subject); record != state_.records.end()) {
    needs_publish_ = !std::exchange(record->second.retest, true) || needs_publish_;
  }
  return {task, evidence_.may_ignore_load(task, now), is_retest ? retests_.get_scope().peer : ""};
}

void Scheduler::stop_tests(bool all, std::vector<Action>& actions) {
  for (const auto& [subject, claim] : running_) {
    if (all || activity_.turns.at(subject).voided) actions.emplace_back(StopTest{subject});
  }
  if (!all) return;
  for (const auto& [subject, hold] : activity_.holds) actions.emplace_back(StopTest{subject});
  std::erase_if(activity_.turns, [this](const auto& turn) { return !running_.contains(turn.first); });
}

Uptime Scheduler::compute_next_expiry(ClockReading now) const {
  Uptime next = Uptime::max();
  const auto consider = [&](Uptime time) { next = time > now.uptime ? std::min(next, time) : next; };
  consider(activity_.scan_overdue_at);
  if (state_.is_paused(now))
    consider(now.uptime + (*state_.paused_until - state_.clock.to_wall_time(now.uptime)));
  for (const auto& [subject, turn] : activity_.turns) consider(turn.overdue_at.value_or(Uptime()));
  for (const auto& [subject, hold] : activity_.holds) consider(hold.overdue_at);
  for (const auto& [subject, record] : state_.records)
    consider(record.get_expiry(get_kind(kinds_, subject.check).get_info().interval));
  return next;
}

std::vector<Action> Scheduler::advance(ClockReading now) {
  std::vector<Action> actions;
  const auto progress = std::pair(get_finished_retest_count(), get_completed_command_count());
  deadline_ = now.uptime + kMaxSleep;
  retests_.drop_unrunnable(find_runnable(now.uptime));
  if (const auto start = retests_.get_next_start(); start && *start <= now.uptime) {
    retests_.start(now.uptime);
    is_scan_requested_ = true;
  }

  const bool blind = now.uptime >= activity_.scan_overdue_at;
  if (blind) orders_before_forget_ = orders_;
  stop_tests(blind || state_.is_paused(now), actions);
  if (blind || state_.is_paused(now)) {
    retests_.abandon_retest();
  } else {
    queue_due_tests(now.uptime);
    start_queued_tests(now.uptime, actions);
  }
  if (state_.is_paused(now)) {
    for (const Task& task : tasks_) evidence_.apply_pause(task, now.uptime);
  }

  if (std::exchange(is_scan_requested_, false)) actions.emplace_back(StartScan{});
  if (std::exchange(needs_publish_, false) || now.uptime >= ages_at_ ||
      progress != std::pair(get_finished_retest_count(), get_completed_command_count()))
    actions.emplace_back(Publish{});
  ages_at_ = compute_next_expiry(now);
  deadline_ = std::min({deadline_, ages_at_, retests_.get_next_start().value_or(deadline_)});
  return actions;
}

Report Scheduler::build_report(ClockReading now) {
  Report report = evaluate({settings_, kinds_, scan_, tasks_, state_, activity_, now});
  if (retests_.get_finished_count() > 0) {
    RetestOutcome& retest =
        report.last_retest.emplace(RetestOutcome{.tested = retests_.get_last_results().tested.size(),
                                                 .peer_problems = retests_.get_last_results().peer_problems});
    for (const Task& task : tasks_) {
      const bool requested = task.meets_peer || retests_.get_scope().everything;
      if (requested && !retests_.get_last_results().tested.contains(task.subject))
        retest.left_out.push_back(task.subject);
    }
  }
  if (!activity_.scanned_at && report.reason != Reason::stale) return report;

  // A ready verdict speaks for today's conditions only if no test behind it awaits a retest.
  std::optional<Timestamp> passed_at;
  bool current = report.ready == Tristate::yes;
  for (const Task& task : tasks_) {
    const Record* record = state_.find(task);
    if (record == nullptr || !record->result) continue;
    current = current && !(task.claim.urgent && record->retest);
    passed_at = std::max(passed_at, std::optional(record->result->measured.at));
  }
  state_.history.observe(get_facts(report, tasks_, state_.memory), current ? passed_at : std::nullopt,
                         now.time);
  state_.history.track_episodes(report.findings, now.time);
  return report;
}

std::set<std::string> Scheduler::get_library_paths() const {
  std::set<std::string> paths;
  for (const auto& [subject, record] : state_.records) {
    if (!record.result) continue;
    for (const LoadedLibrary& library : record.result->measured.libraries) paths.insert(library.path);
  }
  return paths;
}

}  // namespace dmaready
