#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "daemon/schedule/result_recorder.h"
#include "daemon/schedule/retests.h"
#include "daemon/verdict/verdict.h"

namespace dmaready {

// Actions, which the scheduler leaves to its driver.
struct StartTest {
  Task task;
  bool despite_load = false;  // the load sensor has held it up for long enough
  std::string peer;           // that an operator wants it to meet
};
struct StopTest {
  Subject subject;
};
struct StartScan {};
struct Publish {};  // the report may have changed
using Action = std::variant<StartTest, StopTest, StartScan, Publish>;

// Decides what runs when, and keeps what comes of it. It has no thread, clock or file: events come in as
// calls, and advance() gives the actions. A test that waits costs only an entry here.
class Scheduler {
 public:
  // `identity` needs only the boot and the host's name.
  Scheduler(const Settings& settings, const Kinds& kinds, State state, HostScan identity, ClockReading now,
            std::uint32_t seed);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // `library_stamps` has the read_file_stamp() of each of get_library_paths().
  void on_scan(HostScan scan, const Properties& library_stamps, Uptime began, ClockReading now);
  // A running test began another phase, each of which has its own deadline.
  void on_test_progress(const Subject& subject, Uptime now);
  // The worker should wait until this value of orders_done() is stored.
  std::uint64_t on_worker_starting(const Task& task);
  // By one of our tests, or by one outside the daemon. Gives the value of orders_done() that will show it.
  std::uint64_t on_corruption(const Subject& subject, const Observation& corrupt, Timestamp now);
  // With a peer, which may be the one at fault.
  void on_suspected_corruption(const Subject& subject, const Observation& corrupt, Timestamp now);
  Attempt<Answer> on_worker_question(const Task& task, const Question& question,
                                     std::optional<RunTrigger> occasion, ClockReading now);
  void on_test_ended(const Task& task, const Round& round, ClockReading now);

  // A task that meets peers has its devices only while it meets one, whichever end asked. So its round gives
  // them up as it begins, and each session holds them anew. Nothing waits: see SessionHost.
  Attempt<Task> hold_rail(const NicPort& rail, ClockReading now);
  void release(const Subject& subject);
  void schedule_now(const Subject& subject) { woken_.insert(subject); }
  const Task* find_session_task(const NicPort& rail) const;

  // An operator's orders. Each gives the value of retests_finished() or orders_done() that will show its
  // effect.
  Result<std::uint64_t> retest(ClockReading now, const std::string& peer = {});
  std::uint64_t pause(Seconds length, ClockReading now);  // a length of zero resumes
  std::uint64_t forget(ClockReading now);

  std::vector<Action> advance(ClockReading now);
  // When advance() next has something to do, if no event comes first.
  Uptime get_next_deadline() const { return deadline_; }

  // Also notes in the history what has changed.
  Report build_report(ClockReading now);
  const State& get_state() const { return state_; }
  const std::vector<Task>& get_tasks() const { return tasks_; }
  std::set<std::string> get_library_paths() const;
  std::uint64_t get_finished_retest_count() const { return retests_.get_finished_count(); }
  std::uint64_t get_completed_command_count() const { return forgot_at_ ? orders_before_forget_ : orders_; }

 private:
  std::optional<Uptime> compute_due_time(const Task& task) const;
  Seconds compute_test_interval(const Task& task, const Record& record) const;
  void record_changes(const std::vector<Task>& before, const Properties& library_stamps, Uptime now);
  void propagate_deferral(const Task& task, const Deferral& deferral, Uptime now);
  void queue_due_tests(Uptime now);
  void start_queued_tests(Uptime now, std::vector<Action>& actions);
  // Whether the first of `queued`, which is in order of age, goes before the urgent ones.
  bool must_yield(const std::vector<const Task*>& queued, Uptime now) const;
  StartTest start_test(const Task& task, Uptime now);
  // Of running tests and of sessions with peers.
  std::vector<std::pair<Subject, const Claim*>> list_claims() const;
  // Those of `waiting` that can start beside what runs and what is held.
  std::vector<std::size_t> find_startable_now(const std::vector<const Claim*>& waiting) const;
  void stop_tests(bool all, std::vector<Action>& actions);
  std::set<Subject> find_runnable(Uptime now) const;
  Uptime compute_next_expiry(ClockReading now) const;

  const Settings& settings_;
  const Kinds& kinds_;
  State state_;
  Activity activity_;
  ResultRecorder evidence_{settings_, kinds_, state_, activity_};
  HostScan scan_;
  std::vector<Task> tasks_;
  std::map<Subject, Claim> running_;
  std::set<Subject> woken_;
  Uptime last_yield_at_;
  Properties library_stamps_;

  Retests retests_;
  std::uint64_t orders_ = 0;
  std::uint64_t orders_before_forget_ = 0;
  std::optional<Uptime> forgot_at_;  // until a scan that began later has come

  bool needs_publish_ = true;
  bool is_scan_requested_ = false;
  Uptime ages_at_;  // the report changes then, with no event
  Uptime deadline_;
  std::minstd_rand random_;
};

}  // namespace dmaready
