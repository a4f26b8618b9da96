#include "daemon/run/monitor.h"

#include <format>
#include <random>

#include <spdlog/spdlog.h>

#include "core/base/files.h"
#include "daemon/output/documents.h"
#include "daemon/output/journal.h"
#include "daemon/output/metrics.h"
#include "daemon/verdict/anonymous.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr Seconds kWatchInterval{0.5};
constexpr Seconds kPauseAfterError{1};
constexpr Seconds kSaveTimeout{2};

HostScan get_identity(const HostRoot& root) {
  return {.boot_id = root.read_value("/proc/sys/kernel/random/boot_id").value_or(""),
          .hostname = root.read_value("/proc/sys/kernel/hostname").value_or("")};
}

std::shared_ptr<const Publication> make_anonymous_copy(const Publication& whole, const History& history) {
  auto told = redact_job_names(*whole.report);
  const auto told_history = redact_job_names(history);
  if (!told && !told_history) return nullptr;
  const auto report = told ? std::make_shared<const Report>(std::move(*told)) : whole.report;
  return std::make_shared<const Publication>(
      Publication{.report = report,
                  .health = serialize_report(*report),
                  .history = told_history ? serialize_history(*told_history) : whole.history});
}

}  // namespace

Monitor::Monitor(const Settings& settings, const Kinds& kinds, const PeerTests::Factory& make_peer_tests,
                 Subscriber subscriber)
    : settings_(settings),
      kinds_(kinds),
      subscriber_(std::move(subscriber)),
      file_(settings.state_dir),
      runner_(settings, kinds),
      scheduler_(settings, kinds, file_.load(), get_identity(HostRoot(settings.host_root)),
                 ClockReading::now(), std::random_device()()),
      restored_(!scheduler_.get_state().records.empty()) {
  sessions_ = make_peer_tests(runner_, *this);
  Lock lock(mutex_);
  publish(lock);
  scanner_ = std::jthread(
      [this](const std::stop_token& stop) { run_with_restart(stop, &Monitor::scan_until_stopped); });
  actor_ = std::jthread(
      [this](const std::stop_token& stop) { run_with_restart(stop, &Monitor::act_until_stopped); });
  changed_.wait_for(lock, Seconds(restored_ ? 5 : 1),
                    [this] { return publication_->report->scanned_at.has_value(); });
}

Monitor::~Monitor() {
  scanner_.request_stop();
  actor_ = {};
  for (auto& [subject, test] : tests_) test.thread.request_stop();
  for (auto& [subject, test] : tests_) test.thread = {};
  if (sessions_) sessions_->close_inbound_sessions();
  Lock lock(mutex_);
  save(lock);
}

template <class Event>
auto Monitor::dispatch_event(Event event) {
  const Lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
  return event(ClockReading::now());
}

std::shared_ptr<const Publication> Monitor::get_publication() const {
  const Lock lock(mutex_);
  return publication_;
}

Result<std::uint64_t> Monitor::retest(const std::string& peer) {
  return dispatch_event([&](ClockReading now) { return scheduler_.retest(now, peer); });
}

std::uint64_t Monitor::pause(Seconds length) {
  return dispatch_event([&](ClockReading now) { return scheduler_.pause(length, now); });
}

std::uint64_t Monitor::forget() {
  return dispatch_event([this](ClockReading now) { return scheduler_.forget(now); });
}

std::uint64_t Monitor::add_corruption(const Finding& corrupt) {
  return dispatch_event(
      [&](ClockReading now) { return scheduler_.on_corruption(corrupt.subject, corrupt, now.time); });
}

Attempt<Task> Monitor::hold_rail(const NicPort& rail) {
  return dispatch_event([&](ClockReading now) { return scheduler_.hold_rail(rail, now); });
}

void Monitor::release(const Subject& subject) {
  dispatch_event([&](ClockReading) { scheduler_.release(subject); });
}

void Monitor::record_worker_start(const Task& task, const std::stop_token& stop) {
  const auto noted = dispatch_event([&](ClockReading) { return scheduler_.on_worker_starting(task); });
  Lock lock(mutex_);
  changed_.wait_for(lock, stop, kSaveTimeout, [&] { return publication_->orders_done >= noted; });
}

RailRecord Monitor::get_record(const NicPort& rail) const {
  const Lock lock(mutex_);
  const Task* task = scheduler_.find_session_task(rail);
  if (task == nullptr) return {};
  const State& state = scheduler_.get_state();
  RailRecord standing;
  if (const Record* record = state.find(*task); record != nullptr && record->result)
    standing = {record->result->measured.observations, record->result->at};
  for (const Corruption& entry : state.corruption.entries) {
    if (entry.finding.subject == task->subject) standing.corruption.push_back(entry.finding);
  }
  return standing;
}

std::optional<Measured> Monitor::find_result_since(const Subject& subject, Uptime time) const {
  const Lock lock(mutex_);
  const auto& records = scheduler_.get_state().records;
  const auto found = records.find(subject);
  if (found == records.end()) return std::nullopt;
  const auto& result = found->second.result;
  return result && result->at > time ? std::optional(result->measured) : std::nullopt;
}

void Monitor::schedule_now(const Subject& subject) {
  dispatch_event([&](ClockReading) { scheduler_.schedule_now(subject); });
}

void Monitor::record_corruption(const Subject& subject, const Observation& corrupt) {
  dispatch_event([&](ClockReading now) { scheduler_.on_corruption(subject, corrupt, now.time); });
}

void Monitor::record_suspected_corruption(const Subject& subject, const Observation& corrupt) {
  dispatch_event([&](ClockReading now) { scheduler_.on_suspected_corruption(subject, corrupt, now.time); });
}

// Memory or descriptors may run out for a moment.
void Monitor::run_with_restart(const std::stop_token& stop, void (Monitor::*loop)(const std::stop_token&)) {
  while (!stop.stop_requested()) {
    try {
      (this->*loop)(stop);
    } catch (const std::exception& error) {
      spdlog::error("internal error, trying again: {}", error.what());
      std::this_thread::sleep_for(kPauseAfterError);
    }
  }
}

void Monitor::scan_until_stopped(const std::stop_token& stop) {
  HostScanner scanner(settings_.scan);
  std::minstd_rand random(std::random_device{}());
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    const NodeMemory memory = scheduler_.get_state().memory;
    const auto libraries = scheduler_.get_library_paths();
    const ClockReading began = ClockReading::now();
    is_scan_requested_ = false;
    lock.unlock();
    const HostScan scan = scanner.scan_host(HostRoot(settings_.host_root), memory, began);
    if (sessions_) sessions_->on_scan(scan);
    Properties stamps;
    for (const std::string& path : libraries) stamps[path] = read_file_stamp(path);
    dispatch_event([&](ClockReading now) { scheduler_.on_scan(scan, stamps, began.uptime, now); });

    const Uptime next =
        BootClock::now() + settings_.probe_interval * std::uniform_real_distribution(0.9, 1.1)(random);
    for (bool due = false; !due;) {
      lock.lock();
      due = changed_.wait_for(lock, stop, std::min(kWatchInterval, next - BootClock::now()),
                              [this] { return is_scan_requested_; });
      lock.unlock();
      due = due || stop.stop_requested() || BootClock::now() >= next ||
            has_changed(HostRoot(settings_.host_root), scan);
    }
    lock.lock();
  }
}

void Monitor::act_until_stopped(const std::stop_token& stop) {
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    woken_ = false;
    std::erase_if(tests_, [](const auto& test) { return test.second.ended; });
    for (const Action& action : scheduler_.advance(ClockReading::now())) {
      std::visit(Overloaded{[&](const StartTest& order) { start_test(order); },
                            [&](const StopTest& order) { stop_test(order.subject); },
                            [&](StartScan) {
                              is_scan_requested_ = true;
                              changed_.notify_all();
                            },
                            [&](Publish) { publish(lock); }},
                 action);
    }
    changed_.wait_for(lock, stop, scheduler_.get_next_deadline() - BootClock::now(),
                      [this] { return woken_; });
  }
}

void Monitor::start_test(const StartTest& order) try {
  tests_[order.task.subject] = {
      std::jthread([this, order](const std::stop_token& stop) { run_test(order, stop); })};
} catch (const std::system_error& error) {
  const Problem no_thread(Status::skipped, Reason::worker_not_started,
                          std::format("starting a thread: {}", error.what()));
  scheduler_.on_test_ended(order.task, {Deferral{no_thread}}, ClockReading::now());
  woken_ = true;
}

void Monitor::stop_test(const Subject& subject) {
  if (const auto test = tests_.find(subject); test != tests_.end()) test->second.thread.request_stop();
  if (sessions_) sessions_->interrupt(subject);
}

void Monitor::run_test(const StartTest& order, const std::stop_token& stop) {
  const Task& task = order.task;
  RunListener listener;
  listener.on_run = [&] {
    dispatch_event([&](ClockReading now) { scheduler_.on_test_progress(task.subject, now.uptime); });
  };
  listener.on_worker = [&] { record_worker_start(task, stop); };
  listener.on_step = [&](const Step& step) {
    spdlog::debug("{} {}: {}", get_name(task.subject.check), task.subject.get_devices(), step.text);
  };
  listener.on_corruption = [&](const Observation& observation) {
    record_corruption(task.subject, observation);
  };
  listener.on_question = [&](const Question& question) {
    return dispatch_event(
        [&](ClockReading now) { return scheduler_.on_worker_question(task, question, std::nullopt, now); });
  };

  const RunOptions options{.despite_load = order.despite_load};
  const Round round = task.meets_peer ? sessions_->run_round(task, order.peer, options, listener, stop)
                                      : runner_.run(task, options, listener, stop);
  log_round(get_kind(kinds_, task.subject.check), task, round);
  dispatch_event([&](ClockReading now) {
    scheduler_.on_test_ended(task, round, now);
    tests_.at(task.subject).ended = true;
  });
}

void Monitor::publish(Lock& lock) {
  const auto report = std::make_shared<const Report>(scheduler_.build_report(ClockReading::now()));
  const bool informed = report->scanned_at || report->reason == Reason::stale;
  Publication fresh{.report = report,
                    .retests_finished = scheduler_.get_finished_retest_count(),
                    .orders_done = scheduler_.get_completed_command_count()};
  const auto before = publication_;
  const bool same_history = before && scheduler_.get_state().history == saved_.history;
  // Saved first, so that a crash cannot bring back a verdict older than the one published.
  save(lock);

  lock.unlock();
  fresh.health = serialize_report(*report);
  fresh.history = same_history ? before->history : serialize_history(saved_.history);
  fresh.anonymous = make_anonymous_copy(fresh, saved_.history);
  // Metrics, and what is written to the cluster, are kept where other tenants can read them.
  const auto for_anyone = fresh.anonymous ? fresh.anonymous->report : report;
  fresh.metrics = format_metrics(*for_anyone, kinds_);
  if (informed) log_changes(*before->report, *report);
  lock.lock();
  publication_ = std::make_shared<const Publication>(std::move(fresh));
  changed_.notify_all();
  // A restored verdict must not blink while the first scan runs.
  if (informed || !restored_) subscriber_(for_anyone);
}

void Monitor::save(Lock& lock) {
  if (scheduler_.get_state() == saved_) return;
  saved_ = scheduler_.get_state();
  lock.unlock();
  file_.save(saved_);
  lock.lock();
}

}  // namespace dmaready
