#include "daemon/workers/worker.h"

#include <sysexits.h>

#include <format>

#include "core/base/text.h"
#include "daemon/plan/outcome.h"
#include "daemon/workers/relayer.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxReplyLength = 64 << 10;
constexpr std::size_t kMaxReports = 1024;
constexpr Seconds kYieldCheckInterval{0.02};
constexpr int kLoaderFailure = 127;

// A worker reports whatever stops it in one way. These say nothing about the path, so they put the test off.
bool defers_test(const Observation& observation) {
  using enum Reason;
  const auto reason = observation.get_reason();
  return observation.get_status() == Status::skipped &&
         (reason == gpu_busy || reason == volume_full || reason == port_disabled ||
          reason == write_budget_spent || reason == peer_left);
}

// What one worker has said so far.
class WorkerSession {
 public:
  WorkerSession(Child& worker, const WorkerListener& listener, Relayer* relayer)
      : worker_(worker), listener_(listener), relayer_(relayer) {}

  // False when there is no reason to let the worker go on.
  bool handle_output(std::string& text) {
    std::size_t start = 0;
    for (std::size_t end = 0; breach_.empty() && (end = text.find('\n', start)) != std::string::npos;
         start = end + 1) {
      handle_line(std::string_view(text).substr(start, end - start));
    }
    text.erase(0, start);
    if (breach_.empty() && text.size() > kMaxReplyLength) breach_ = "flooded its pipe";
    if (relayer_ != nullptr) handle_partner_message();
    return breach_.empty() && !run_.deferral && !cut_short_;
  }

  void defer(std::optional<Deferral> why) {
    if (!run_.deferral) run_.deferral = std::move(why);
  }

  WorkerRun conclude(Child::ChildOutcome ending, Seconds limit) && {
    if (run_.deferral || cut_short_) return std::move(run_);
    if (ending == Child::ChildOutcome::flooded) breach_ = "flooded its pipe";
    if (!breach_.empty()) {
      keep_only_corruption();  // no good news of its can be believed
      record_failure(Status::fail, Reason::worker_crashed, breach_);
    } else if (ending == Child::ChildOutcome::timed_out && relayer_ != nullptr && relayer_->is_waiting()) {
      defer(make_peer_left_deferral(std::format("had not finished after {:g} s", limit.count())));
    } else if (ending == Child::ChildOutcome::timed_out) {
      record_failure(Status::fail, Reason::timed_out, std::format("was killed after {:g} s", limit.count()));
    } else if (step_.text.empty() &&
               (worker_.get_exit_status() == kLoaderFailure || worker_.get_exit_status() == EX_USAGE)) {
      record_failure(Status::unknown, Reason::worker_not_started, worker_.describe_exit());
    } else if (!done_ || !worker_.has_succeeded()) {
      record_failure(Status::fail, Reason::worker_crashed, worker_.describe_exit());
    } else if (run_.observations.empty()) {
      record_failure(Status::fail, Reason::worker_crashed, "reported nothing");
    }
    return std::move(run_);
  }

  WorkerRun conclude_stuck(std::unique_ptr<Child> worker) && {
    keep_only_corruption();
    Problem stuck = make_stuck_problem(*worker);
    stuck.message += describe_last_step();
    run_.observations.push_back({.problem = stuck});
    return {.observations = std::move(run_.observations),
            .stuck = std::move(worker),
            .stuck_on_gpu = step_.gpu_only};
  }

 private:
  void handle_partner_message() {
    while (auto relay = relayer_->receive()) worker_.send(encode(Answer(std::move(*relay))) + '\n');
    cut_short_ = cut_short_ || relayer_->has_partner_left();
  }

  void handle_line(std::string_view line) {
    auto reply = decode_reply(line);
    if (!reply || done_) {
      breach_ = std::format("sent '{}', which is not a valid reply", sanitize_text(line.substr(0, 60)));
      return;
    }
    std::visit([this](auto& message) { handle_step(std::move(message)); }, *reply);
    if (run_.observations.size() + run_.libraries.size() > kMaxReports) breach_ = "flooded its pipe";
  }

  void handle_step(const Step& step) {
    step_ = {sanitize_text(step.text.substr(0, 200)), step.gpu_only};
    listener_.on_step(step_);
  }

  void handle_step(Observation observation) {
    if (defers_test(observation)) return defer(Deferral{*observation.problem});
    if (is_corrupt(observation)) listener_.on_corruption(observation);
    if (observation.get_reason() == Reason::corrupt_in_transit)
      listener_.on_corruption_in_transit(observation);
    run_.observations.push_back(std::move(observation));
  }

  void handle_step(const Question& question) {
    if (!listener_.on_question || run_.deferral || cut_short_) return;
    const auto answer = listener_.on_question(question);
    if (answer) return worker_.send(encode(*answer) + '\n');
    cut_short_ = true;
    handle_step(Observation{.problem = answer.error()});
  }

  void handle_step(const Relay& relay) {
    if (relayer_ == nullptr || !relayer_->send(relay)) breach_ = "sent a line that cannot be relayed";
  }

  void handle_step(Deferral deferral) {
    if (deferral.why.status != Status::fail) return defer(std::move(deferral));
    // Only a worker can see this end, so it must stand as a result until another has run.
    cut_short_ = true;
    handle_step(Observation{.problem = deferral.why});
  }
  void handle_step(LoadedLibrary library) { run_.libraries.push_back(std::move(library)); }

  void handle_step(Done /*done*/) {
    done_ = true;
    step_ = {"exiting"};
  }

  void keep_only_corruption() { std::erase_if(run_.observations, std::not_fn(shows_data_mismatch)); }

  std::string describe_last_step() const {
    return step_.text.empty() ? "" : std::format(" (last step: {})", step_.text);
  }

  void record_failure(Status status, Reason reason, std::string_view what) {
    std::string message = std::format("the worker {}{}", what, describe_last_step());
    if (const auto words = worker_.get_last_output(); !words.empty())
      message += "; its last output: " + words;
    run_.observations.push_back({.problem = Problem{status, reason, std::move(message)}});
  }

  Child& worker_;
  const WorkerListener& listener_;
  Relayer* relayer_;
  WorkerRun run_;
  Step step_;
  std::string breach_;
  bool done_ = false;
  bool cut_short_ = false;
};

}  // namespace

WorkerRun run_worker(const Job& job, const WorkerWatch& watch, const WorkerListener& listener) {
  auto worker =
      Child::start({{find_sibling_program(kWorkerName)}, encode(job), kChannelDescriptor, watch.locks});
  if (!worker)
    return {{Observation{.problem =
                             Problem{Status::unknown, Reason::worker_not_started, worker.error().message}}}};

  Child& child = **worker;
  WorkerSession conversation(child, listener, watch.relayer);
  Uptime asked_at = BootClock::now();
  const auto ending = child.watch(
      watch.limit,
      [&](std::string& text) {
        if (const Uptime now = BootClock::now(); now - asked_at >= kYieldCheckInterval) {
          asked_at = now;
          conversation.defer(watch.should_yield(child.get_pid()));
        }
        return conversation.handle_output(text);
      },
      [&watch] { return watch.relayer != nullptr ? watch.relayer->get_descriptor() : -1; });
  const bool gone = child.stop(kKillTimeout);
  // Its last words may be of corruption.
  if (ending != Child::ChildOutcome::flooded) {
    child.watch(Seconds::zero(), [&conversation](std::string& text) {
      conversation.handle_output(text);
      return true;
    });
  }
  if (!gone) return std::move(conversation).conclude_stuck(std::move(*worker));
  // A job that came in the last moments may have spoilt the measurements.
  conversation.defer(watch.should_yield(child.get_pid()));
  return std::move(conversation).conclude(ending, watch.limit);
}

bool shows_data_mismatch(const Observation& observation) {
  return is_corrupt(observation) || observation.get_reason() == Reason::corrupt_in_transit;
}

Problem make_stuck_problem(const Child& worker) {
  return {Status::fail, Reason::worker_stuck,
          std::format("worker {} is still there after SIGKILL", worker.get_pid())};
}

Problem make_interruption_problem() { return {Status::skipped, Reason::paused, "the test was interrupted"}; }

}  // namespace dmaready
