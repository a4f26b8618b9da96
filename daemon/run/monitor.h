#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/http/daemon_control.h"
#include "daemon/schedule/scheduler.h"
#include "daemon/state/state_file.h"
#include "daemon/workers/peer_tests.h"

namespace dmaready {

// Drives the scheduler with real threads and clocks. One thread scans the host, one acts and publishes, and
// each running test has its own. Whatever can block is done with the mutex released, so a hung driver holds
// up one thread.
class Monitor final : public DaemonControl, private SessionHost {
 public:
  using Subscriber = std::function<void(const std::shared_ptr<const Report>&)>;

  // Returns once the first scan is published, or after a few seconds. `subscriber` must not block.
  Monitor(const Settings& settings, const Kinds& kinds, const PeerTests::Factory& make_peer_tests,
          Subscriber subscriber);
  // Kills the workers and waits for the threads; it blocks for as long as a driver holds one of them.
  ~Monitor() override;

  std::shared_ptr<const Publication> get_publication() const override;
  Result<std::uint64_t> retest(const std::string& peer) override;
  std::uint64_t pause(Seconds length) override;
  std::uint64_t forget() override;
  std::uint64_t add_corruption(const Finding& corrupt) override;
  bool has_peer_tests() const override { return sessions_ != nullptr; }
  void accept_peer(Descriptor socket) override { sessions_->admit(std::move(socket)); }

 private:
  Attempt<Task> hold_rail(const NicPort& rail) override;
  void release(const Subject& subject) override;
  void record_worker_start(const Task& task, const std::stop_token& stop) override;
  RailRecord get_record(const NicPort& rail) const override;
  std::optional<Measured> find_result_since(const Subject& subject, Uptime time) const override;
  void schedule_now(const Subject& subject) override;
  void record_corruption(const Subject& subject, const Observation& corrupt) override;
  void record_suspected_corruption(const Subject& subject, const Observation& corrupt) override;

  using Lock = std::unique_lock<std::mutex>;

  struct TestThread {
    std::jthread thread;
    bool ended = false;  // it takes the mutex no more, so it can be joined under it
  };

  // Gives the scheduler an event, and has it advanced.
  template <class Event>
  auto dispatch_event(Event event);
  void run_with_restart(const std::stop_token& stop, void (Monitor::*loop)(const std::stop_token&));
  void scan_until_stopped(const std::stop_token& stop);
  void act_until_stopped(const std::stop_token& stop);
  void start_test(const StartTest& order);
  void stop_test(const Subject& subject);
  void run_test(const StartTest& order, const std::stop_token& stop);
  void publish(Lock& lock);
  void save(Lock& lock);

  const Settings& settings_;
  const Kinds& kinds_;
  Subscriber subscriber_;
  StateFile file_;
  Runner runner_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Scheduler scheduler_;
  bool restored_;  // results of this boot were loaded, and await the first scan
  bool woken_ = false;
  bool is_scan_requested_ = false;
  std::shared_ptr<const Publication> publication_;
  State saved_;  // the acting thread's own

  std::unique_ptr<PeerTests> sessions_;  // null without peers
  std::map<Subject, TestThread> tests_;
  std::jthread scanner_;
  std::jthread actor_;
};

}  // namespace dmaready
