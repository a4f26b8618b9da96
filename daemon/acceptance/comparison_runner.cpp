#include "daemon/acceptance/comparison_runner.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <tuple>

#include "daemon/run/once.h"
#include "daemon/transfers/rdma/bench_runs.h"
#include "daemon/workers/line_socket.h"

namespace dmaready {
namespace {

// Whatever put a test off, it is one that did not run.
Observation make_skipped_observation(Problem why) {
  why.status = Status::skipped;
  return {.problem = std::move(why)};
}

Observations make_observations(const Outcome& outcome) {
  const auto* const deferral = std::get_if<Deferral>(&outcome);
  return deferral != nullptr ? Observations{make_skipped_observation(deferral->why)}
                             : std::get<Measured>(outcome).observations;
}

// What speaks for a direction. A problem outranks a measurement: a worker can crash after measuring.
Observation find_observation(std::optional<Direction> direction, const Observations& all) {
  std::optional<Observation> chosen;
  for (const Observation& observation : all) {
    if (observation.direction && observation.direction != direction) continue;
    if (!chosen || chosen->is_working()) chosen = observation;
  }
  return chosen.value_or(all.back().is_working() ? Observation{.note = "not reported"} : all.back());
}

// Between their runs the two ends of a trial swap a line at each step: kContinue, a measurement, or why not.
constexpr std::string_view kStepMark = "step ";
constexpr std::string_view kContinue = "go";
constexpr std::size_t kMaxStepLineLength = 600;

class StepSynchronizer {
 public:
  StepSynchronizer(Partner& partner, Seconds timeout) : partner_(partner), timeout_(timeout) {}

  // If the connection has ended, hearing tells.
  void send_line(std::string_view line) {
    std::ignore = partner_.send(std::string(kStepMark) + sanitize_text(line.substr(0, kMaxStepLineLength)));
  }
  // A run that gave up on a silent end leaves that end's late lines unread, and they are skipped here.
  std::string receive_line() {
    const Uptime deadline = BootClock::now() + timeout_;
    for (Seconds left = timeout_; left > Seconds::zero(); left = deadline - BootClock::now()) {
      const auto line = await_line(partner_, left);
      if (!line) return line.error().message;
      if (line->starts_with(kStepMark))
        return sanitize_text(replace_invalid_utf8(line->substr(kStepMark.size(), kMaxStepLineLength)));
    }
    return "it is out of step";
  }
  // Fails unless both ends can go on.
  Result<> exchange_outcome(const Result<>& own) {
    send_line(own ? kContinue : own.error().message);
    const std::string other = receive_line();
    if (!own || other == kContinue) return own;
    return make_error("at the other end, {}", other);
  }

 private:
  Partner& partner_;
  Seconds timeout_;
};

// The other end may still be running its check.
StepSynchronizer make_synchronizer(Partner& partner, const Settings& settings) {
  return {partner, 20 * settings.worker_timeout};
}

}  // namespace

bool ComparisonRunner::run_tool(const Task& task, const ReferenceTool& tool, const Measure& measure,
                                std::span<Comparison> comparisons) {
  Result<std::vector<double>> rates;
  const auto work = [&](const Job& job, const WorkerWatch& watch) {
    ToolRun processes(watch);
    rates = measure(processes, job);
    WorkerRun run = processes.finish();
    tool.clean_up(task);
    log_ += processes.get_transcript();
    if (!rates) rates.error().message += processes.get_error_text();
    return run;
  };
  // A thread of its own, which takes any network namespace with it.
  const Round round =
      std::async(std::launch::async, [&] { return runner_.run_guarded(task, options_, work); }).get();

  const Observations problems = make_observations(round.outcome);
  for (std::size_t index = 0; index < comparisons.size(); ++index) {
    ToolReadings& theirs = comparisons[index].theirs;
    if (!problems.empty()) {
      theirs.add_observation(problems.front());
    } else if (rates) {
      theirs.bytes_per_second.push_back(rates->at(index));
    } else {
      theirs.failure = rates.error().message;
    }
  }
  return problems.empty() && rates;
}

Result<> ComparisonRunner::check_tool_preconditions(const ToolTrial& trial, const ReferenceTool& tool,
                                                    const std::function<Result<>()>& suits) const {
  DMAREADY_TRY(tool.version);
  DMAREADY_TRY(suits());
  const bool on_gpu = !trial.task.gpus.empty() && trial.mode != RdmaMode::host;
  if (on_gpu && trial.task.gpus.front().selector.empty() && scan_.inventory.gpus.size() > 1)
    return make_error("the driver gives this GPU no id, so {} cannot be pointed at it", tool.name);
  return {};
}

std::vector<Comparison> ComparisonRunner::compare(const ToolTrial& trial, const ReferenceTool& tool) {
  const Task& task = trial.task;
  std::vector<Comparison> comparisons;
  if (task.failed_precondition) {
    comparisons.emplace_back(Comparison{{task.subject}, tool.name})
        .ours.add_observation(make_skipped_observation(*task.failed_precondition));
    return comparisons;
  }
  comparisons.reserve(trial.directions.size());
  for (const Direction direction : trial.directions)
    comparisons.push_back({{task.subject, trial.mode, direction}, tool.name});

  const auto allowed = check_tool_preconditions(trial, tool, [&] { return tool.check_supported(task); });
  for (int round = 0; round < rounds_; ++round) {
    const Observations ours =
        make_observations(run_tasks(runner_, {task}, settings_, options_, {}).front().outcome);
    for (Comparison& one : comparisons) one.ours.add_observation(find_observation(one.path.direction, ours));
    // What is too busy, too full or too risky for us is so for the other tool.
    if (std::ranges::contains(ours, Status::skipped, &Observation::get_status)) break;
    if (!allowed) {
      for (Comparison& one : comparisons) one.theirs.not_run = allowed.error().message;
      break;
    }
    const auto measure = [&](ToolRun& run, const Job& job) { return tool.measure(run, job, ours.front()); };
    if (!run_tool(task, tool, measure, comparisons) || !std::ranges::all_of(ours, &Observation::is_working))
      break;
  }
  return comparisons;
}

bool ComparisonRunner::run_perftest_end(const Task& task, const Perftest& perftest, const Perftest::End& end,
                                        Partner& partner, const Observation& ours, Comparison& comparison) {
  StepSynchronizer steps = make_synchronizer(partner, settings_);
  // Each end takes every step, whatever becomes of its run.
  std::optional<Result<>> ready;
  const auto measure = [&](ToolRun& run, const Job& job) -> Result<std::vector<double>> {
    auto process = end.serves ? perftest.start(run, job, ours, end) : nullptr;
    ready = steps.exchange_outcome(process.transform([](auto* /*server*/) {}));
    DMAREADY_TRY(*ready);
    if (!end.serves) process = perftest.start(run, job, ours, end);
    DMAREADY_TRY(process);
    DMAREADY_TRY(run.await(**process));
    // The server's measurement is replaced by the client's.
    return (end.serves ? 0 : parse_perftest_figure((*process)->output)).transform([](double rate) {
      return std::vector{rate};
    });
  };
  Comparison round;
  run_tool(task, perftest, measure, {&round, 1});
  const ToolReadings& own = round.theirs;
  if (!ready) std::ignore = steps.exchange_outcome(make_error("perftest did not start"));

  // A job at either end is no failure of perftest's.
  const auto put_off =
      steps.exchange_outcome(own.not_run.empty() ? Result<>() : make_error("{}", own.not_run));
  steps.send_line(own.bytes_per_second.empty() ? "perftest failed: " + own.failure
                                               : std::format("{}", own.bytes_per_second.front()));
  const std::string other = steps.receive_line();
  const auto figure = parse_number<double>(other);
  ToolReadings& theirs = comparison.theirs;
  if (!put_off) {
    theirs.not_run = put_off.error().message;
  } else if (own.bytes_per_second.empty() || !figure ||
             (end.serves && (!std::isnormal(*figure) || *figure <= 0))) {
    theirs.failure = own.failure.empty() ? "at the other end, " + other : own.failure;
  } else {
    theirs.bytes_per_second.push_back(end.serves ? *figure : own.bytes_per_second.front());
  }
  return theirs.not_run.empty() && theirs.failure.empty();
}

Comparison ComparisonRunner::compare(const ToolTrial& trial, const Perftest& perftest,
                                     const Perftest::End& end, Partner& partner) {
  const Task& task = trial.task;
  Comparison one{{{Check::fabric, task.subject.gpu, task.subject.port}, trial.mode, trial.directions.front()},
                 perftest.name};
  StepSynchronizer steps = make_synchronizer(partner, settings_);
  const auto allowed = steps.exchange_outcome(
      check_tool_preconditions(trial, perftest, [&] { return perftest.check_supported(task, end); }));
  for (int round = 0; round < rounds_; ++round) {
    const Observation ours = find_observation(
        one.path.direction, make_observations(run_with_partner(runner_, task, options_, partner).outcome));
    one.ours.add_observation(ours);
    // A fault of one end puts the other's run off, and the two must stop together.
    if (!steps.exchange_outcome(ours.get_status() == Status::skipped ? make_error("it was put off")
                                                                     : Result<>()))
      break;
    if (!allowed) one.theirs.not_run = allowed.error().message;
    if (!allowed || !run_perftest_end(task, perftest, end, partner, ours, one) || !ours.is_working()) break;
  }
  return one;
}

}  // namespace dmaready
