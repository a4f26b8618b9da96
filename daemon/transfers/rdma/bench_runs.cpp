#include "daemon/transfers/rdma/bench_runs.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <ranges>

#include "daemon/workers/line_socket.h"
#include "daemon/workers/partner_mux.h"
#include "daemon/workers/relayer.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr Seconds kClosingTimeout{30};
constexpr int kRankOfSparePorts = 1000;
constexpr std::string_view kReadyLine = "ready";
// The connection that the runs share notices a dead end much sooner.
constexpr Seconds kMaxWaitForTurn{1e6};

// Lets each task start once those before it that are in its way have ended. Both ends have the same order, so
// the first that is left can always run at both. Thread-safe.
class RailQueue {
 public:
  RailQueue(const std::vector<Task>& tasks, std::optional<std::uint64_t> memory_allowance)
      : tasks_(tasks), memory_allowance_(memory_allowance), ended_(tasks.size()) {}

  void await(std::size_t index) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      std::vector<const Claim*> earlier;
      for (std::size_t other = 0; other < index; ++other) {
        if (!ended_[other]) earlier.push_back(&tasks_[other].claim);
      }
      return !find_startable({&tasks_[index].claim}, earlier, memory_allowance_).empty();
    });
  }

  void end(std::size_t index) {
    const std::scoped_lock lock(mutex_);
    ended_[index] = true;
    changed_.notify_all();
  }

 private:
  const std::vector<Task>& tasks_;
  std::optional<std::uint64_t> memory_allowance_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> ended_;
};

std::vector<Round> run_on_rails(Runner& runner, const BenchSession& session, RunOptions options,
                                std::optional<std::uint64_t> memory_allowance) {
  RailQueue turns(session.tasks, memory_allowance);
  std::vector<Round> rounds(session.tasks.size());
  const auto shared =
      multiplex_partner(*session.partner, rounds.size(), [&](std::size_t index, Partner& own) {
        turns.await(index);
        const auto line = own.send(kReadyLine).and_then([&own] { return await_line(own, kMaxWaitForTurn); });
        rounds[index] = line == kReadyLine
                            ? run_with_partner(runner, session.tasks[index], options, own)
                            : Round{make_peer_left_deferral("was gone before this rail's turn")};
        turns.end(index);
      });
  if (!shared)
    std::ranges::fill(rounds,
                      Round{Deferral{{Status::unknown, Reason::worker_not_started, shared.error().message}}});
  return rounds;
}

Findings make_peer_findings(const BenchContext& context, const Task& task, const Round& round,
                            const std::string& peer) {
  // The loopback's kind applies no floor to a task of its own shape.
  Findings findings = make_findings(context.kinds, task, round.outcome);
  for (Finding& finding : findings) {
    finding.subject.check = Check::fabric;
    finding.peer = peer;
    if (finding.get_reason() == Reason::peer_left)
      finding.problem->fix = "Read what the other end printed, and run the test again.";
  }
  return findings;
}

}  // namespace

Result<LocalRails> choose_rails(const BenchContext& context, const RdmaChoice& choice, const RdmaJob& job) {
  const HostRoot root(context.settings.host_root);
  const HostScan& scan = context.scan;
  const bool wants_gpu =
      std::ranges::count(job.modes, RdmaMode::host) != std::ssize(job.modes) && !scan.inventory.gpus.empty();
  auto tasks = choose_rdma_tasks(root, scan, choice, !wants_gpu && choice.gpu.empty());
  DMAREADY_TRY(tasks);

  LocalRails own;
  std::vector<DescribedRail> rails = describe_rails(root, scan);
  for (Task& task : *tasks) {
    if (!task.subject.port || !std::holds_alternative<RdmaJob>(task.test)) {
      own.failed_preconditions.emplace_back(task.subject, task.failed_precondition.value());
      continue;
    }
    const NicPort port = *task.subject.port;
    const auto place =
        static_cast<std::size_t>(std::ranges::find(rails, port, &DescribedRail::port) - rails.begin());
    // A port that serves no GPU, such as the storage network's, is tested only when asked for.
    if (place == rails.size() && choice.nic.empty() && choice.port == 0 && !choice.matrix) continue;
    if (place == rails.size())
      rails.push_back(describe_port(root, scan.inventory, port, kRankOfSparePorts + static_cast<int>(place)));
    assign_job(task, job);
    task.claim.memory_bytes = get_kind(context.kinds, Check::rdma).get_worker_memory(task);
    own.runs.push_back({place, std::move(task)});
  }
  for (DescribedRail& rail : rails) {
    rail.description.id = context.rail_id(rail.port);
    own.rails.push_back(std::move(rail.description));
  }
  if (own.runs.empty() && own.failed_preconditions.empty())
    own.failed_preconditions.emplace_back(
        Subject{Check::fabric},
        Problem{Status::unsupported, Reason::no_rdma_nic, "there is no active rail to test"});
  return own;
}

Round run_with_partner(Runner& runner, const Task& task, RunOptions options, Partner& partner) {
  if (task.failed_precondition)
    return Relayer(partner).close({Deferral{*task.failed_precondition}}, kClosingTimeout, {});
  RunListener listener;
  listener.partner = &partner;
  options.wait_for_locks = false;
  return runner.run(task, options, listener);
}

std::vector<Findings> run_session(const BenchContext& context, const BenchSession& session) {
  Settings settings = context.settings;
  // The other end's worker is no job, and the locks keep every other one off.
  if (session.same_node) settings.ignored_processes.emplace_back(kWorkerName);
  Runner runner(settings, context.kinds);
  const RunOptions options{.force = context.force, .despite_load = session.same_node};

  std::vector<Round> rounds;
  if (!session.tasks.empty() && std::get<RdmaJob>(session.tasks.front().test).with_perftest) {
    rounds.push_back(run_with_partner(runner, session.tasks.front(), options, *session.partner));
  } else if (!session.tasks.empty()) {
    rounds = run_on_rails(runner, session, options, context.scan.memory_allowance);
  }
  std::vector<Findings> findings;
  findings.reserve(rounds.size() + 1);
  for (const auto& [task, round] : std::views::zip(session.tasks, rounds))
    findings.push_back(make_peer_findings(context, task, round, session.peer));
  findings.push_back(session.findings);
  return findings;
}

}  // namespace dmaready
