#pragma once

// Between the daemon and its tests with other nodes. Such a test has no devices while it looks for a peer,
// and may begin because a peer asks.

#include <functional>
#include <memory>
#include <string>

#include "daemon/workers/runner.h"

namespace dmaready {

// What stands for a rail's task.
struct RailRecord {
  Observations result;
  Uptime at;
  Observations corruption;
};

// The daemon's side. Every call is thread-safe, and all but record_worker_start return at once.
class SessionHost {
 public:
  virtual ~SessionHost() = default;

  // The rail's task, with its devices kept from the daemon's other tests until release(). It never waits: the
  // reason is test_in_progress while one of them has them.
  virtual Attempt<Task> hold_rail(const NicPort& rail) = 0;
  virtual void release(const Subject& subject) = 0;
  // Stores that the task has a worker, until release(), in case that kills the daemon. Blocks for 2 s at
  // most.
  virtual void record_worker_start(const Task& task, const std::stop_token& stop) = 0;
  virtual RailRecord get_record(const NicPort& rail) const = 0;
  // Nothing unless it is newer than that.
  virtual std::optional<Measured> find_result_since(const Subject& subject, Uptime time) const = 0;
  // Has the task's next round begin now.
  virtual void schedule_now(const Subject& subject) = 0;
  virtual void record_corruption(const Subject& subject, const Observation& corrupt) = 0;
  // It is stored at once, but stands only if the rail's round does not show that the peer is at fault.
  virtual void record_suspected_corruption(const Subject& subject, const Observation& corrupt) = 0;
};

// The tests' side. Thread-safe.
class PeerTests {
 public:
  using Factory = std::function<std::unique_ptr<PeerTests>(Runner&, SessionHost&)>;

  virtual ~PeerTests() = default;

  // Reads the rails' addresses, so it may block.
  virtual void on_scan(const HostScan& scan) = 0;
  // One round of a task that meets peers. `peer` is empty for any. Blocks.
  virtual Round run_round(const Task& task, const std::string& peer, RunOptions options,
                          const RunListener& listener, const std::stop_token& stop) = 0;

  // A connection on which a peer wants to meet. For one thread.
  virtual void admit(Descriptor socket) = 0;
  // Ends the task's session, if a peer asked for it.
  virtual void interrupt(const Subject& subject) = 0;
  // Ends them all, and waits for that.
  virtual void close_inbound_sessions() = 0;
};

}  // namespace dmaready
