#include "daemon/run/once.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <format>
#include <future>
#include <map>
#include <print>
#include <ranges>
#include <thread>

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "daemon/config/command.h"
#include "daemon/http/control_socket.h"
#include "daemon/output/journal.h"
#include "daemon/schedule/scheduler.h"
#include "daemon/state/state_file.h"
#include "daemon/verdict/chosen_gpus.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// A thread inside a hung driver cannot be joined, so there is no unwinding from here.
[[noreturn]] void exit_on_timeout(std::string_view what) {
  std::_Exit(report_error(kExitUnknown,
                          std::format("stale: {} has not returned. {}", what, describe(Reason::stale).fix)));
}

// One line on a terminal, rewritten as the tests go, and wiped at the end. Thread-safe.
class Progress {
 public:
  explicit Progress(std::size_t total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  void report_step(const Subject& subject, std::string_view what) {
    constexpr int kWidth = 79;
    show(std::format("{:.{}}",
                     sanitize_text(std::format("[{}/{}] {} {}: {}", done_.load(), total_,
                                               get_name(subject.check), subject.get_devices(), what)),
                     kWidth));
  }
  void finish() { ++done_; }

 private:
  void show(std::string_view line) const {
    if (on_terminal_) std::print(stderr, "\r\x1b[K{}", line);
  }

  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::size_t total_;
  std::atomic<std::size_t> done_ = 0;
};

// It may wait for a lock, and then runs twice.
Seconds compute_round_timeout(const Task& task, const Settings& settings) {
  return 4 * (settings.worker_timeout + task.extra_time) + Seconds(25);
}

// A daemon may or may not be running; if one is, its verdict must not go on saying ready.
void report_corruption_to_daemon(const Settings& settings, const Task& task, Observation corrupt) {
  Subject subject = task.subject;
  if (corrupt.gpu_index >= task.gpus.size()) return;
  subject.gpu = task.gpus[corrupt.gpu_index].pci.address;
  // A retest may not move data that very way, and must be able to clear it.
  if (!task.scheduled) corrupt.direction.reset();
  const auto told =
      ask_daemon(settings.state_dir, "POST", "/v1/corruption", to_text(Finding(subject, corrupt)));
  if (told) spdlog::warn("the daemon has recorded this data mismatch for {}", subject.get_devices());
}

State load_stored_state(const Settings& settings) {
  auto state = read_state(settings.state_dir);
  if (!state) spdlog::warn("continuing without the daemon's state file: {}", state.error().message);
  if (!state) return {};
  state->keep_persistent_records();
  state->paused_until.reset();
  return std::move(*state);
}

}  // namespace

HostScan scan_once(const Settings& settings, const std::set<Check>& checks, const NodeMemory& memory) {
  ScanOptions options = settings.scan;
  options.checks = checks;
  auto scan = std::async(std::launch::async, [&] {
    return HostScanner(options).scan_host(HostRoot(settings.host_root), memory);
  });
  if (scan.wait_for(settings.worker_timeout) == std::future_status::timeout)
    exit_on_timeout("a read of the host's files");
  HostScan done = scan.get();
  for (const Finding& finding : done.findings) {
    if (finding.get_reason() == Reason::setting_unmatched) spdlog::warn("{}", finding.get_message());
  }
  return done;
}

std::vector<Round> run_tasks(Runner& runner, const std::vector<Task>& tasks, const Settings& settings,
                             RunOptions options, std::optional<std::uint64_t> memory_allowance,
                             const std::function<RunListener(const Task&)>& listener_for) {
  Progress progress(tasks.size());
  std::vector<Round> rounds(tasks.size());
  std::vector<std::size_t> waiting;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    if (tasks[index].failed_precondition) rounds[index] = {Deferral{*tasks[index].failed_precondition}};
    if (!tasks[index].failed_precondition) waiting.push_back(index);
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::size_t> ended;
  const auto run = [&](std::size_t index) {
    Observations corrupt;
    RunListener listener = listener_for ? listener_for(tasks[index]) : RunListener();
    listener.on_step = [&](const Step& step) { progress.report_step(tasks[index].subject, step.text); };
    listener.on_corruption = [&](const Observation& observation) { corrupt.push_back(observation); };
    rounds[index] = runner.run(tasks[index], options, listener);
    // Only now, since a slow daemon must not keep us from making way for a job.
    for (const Observation& observation : corrupt)
      report_corruption_to_daemon(settings, tasks[index], observation);
    progress.finish();
    const std::scoped_lock lock(mutex);
    ended.push_back(index);
    changed.notify_one();
  };

  std::map<std::size_t, std::jthread> running;
  while (!waiting.empty() || !running.empty()) {
    const auto claims = std::views::transform([&](std::size_t index) { return &tasks[index].claim; }) |
                        std::ranges::to<std::vector>();
    const auto requested = waiting | claims;
    const auto held = std::views::keys(running) | claims;
    for (const std::size_t position : find_startable(requested, held, memory_allowance))
      running[waiting[position]] = std::jthread(run, waiting[position]);
    std::erase_if(waiting, [&running](std::size_t index) { return running.contains(index); });

    Seconds timeout{};
    for (const auto& test : running)
      timeout = std::max(timeout, compute_round_timeout(tasks[test.first], settings));
    std::unique_lock lock(mutex);
    if (!changed.wait_for(lock, timeout, [&ended] { return !ended.empty(); })) exit_on_timeout("a test");
    for (const std::size_t index : std::exchange(ended, {})) running.erase(index);
  }
  return rounds;
}

Report check_once(Runner& runner, const Settings& settings, const Kinds& kinds, const std::set<Check>& checks,
                  bool force) {
  return *check_once(runner, settings, kinds, checks, force, {});
}

Result<Report> check_once(Runner& runner, const Settings& settings, const Kinds& kinds,
                          const std::set<Check>& checks, bool force,
                          const std::vector<std::string>& gpu_ids) {
  State state = load_stored_state(settings);
  // Transfers draw on every probe for their likely causes.
  const bool transfers = std::ranges::any_of(
      kinds, [&checks](const auto& kind) { return checks.contains(kind->get_info().check); });
  const HostScan scan = scan_once(settings, transfers ? get_all_checks() : checks, state.memory);
  const ClockReading start = ClockReading::now();
  Scheduler scheduler(settings, kinds, std::move(state), scan, start, 0);
  scheduler.on_scan(scan, {}, start.uptime, start);
  const auto gpus = choose_gpus(scheduler.build_report(start), gpu_ids);
  DMAREADY_TRY(gpus);

  std::vector<Task> tasks;
  std::ranges::copy_if(scheduler.get_tasks(), std::back_inserter(tasks), [&](const Task& task) {
    const bool is_chosen = gpus->empty() || (task.subject.gpu && gpus->contains(*task.subject.gpu));
    return checks.contains(task.subject.check) && !task.failed_precondition && is_chosen;
  });
  for (Task& task : tasks) {
    if (task.meets_peer)
      task.failed_precondition = {Status::skipped, Reason::no_peers, "only the daemon runs tests with peers",
                                  "Run dmaready retest --wait, or dmaready bench rdma HOST."};
  }
  std::mutex mutex;
  const auto rounds =
      run_tasks(runner, tasks, settings, {.force = force}, scan.memory_allowance, [&](const Task& task) {
        RunListener listener;
        listener.on_question = [&](const Question& question) {
          const std::scoped_lock lock(mutex);
          return scheduler.on_worker_question(task, question, RunTrigger::by_hand, ClockReading::now());
        };
        return listener;
      });

  // All is taken as of the scan, so that nothing ages while the tests run.
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    if (rounds[index].unconfirmed)
      log_round(get_kind(kinds, tasks[index].subject.check), tasks[index], rounds[index]);
    scheduler.on_test_ended(tasks[index], rounds[index], start);
  }
  Report report = scheduler.build_report(start);
  if (!gpus->empty()) report = filter_report(report, *gpus);
  std::erase_if(report.findings, [&checks](const Finding& finding) {
    return !checks.contains(finding.subject.check) && !is_corrupt(finding) && !marks_port_faulty(finding);
  });
  for (const auto& kind : kinds) {
    const KindInfo info = kind->get_info();
    const bool unsaid = std::ranges::none_of(
        report.findings, [&](const Finding& one) { return one.subject.check == info.check; });
    if (checks != get_all_checks() && checks.contains(info.check) && info.unconfigured && unsaid)
      report.findings.emplace_back(Subject{info.check}, *info.unconfigured);
  }
  return report;
}

Option make_force_option(bool& target) {
  return {"force", "", "", "Test GPUs that are in use too; this can disturb their jobs",
          store(target, parse_switch)};
}

}  // namespace dmaready
