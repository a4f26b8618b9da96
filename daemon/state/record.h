#pragma once

#include <bitset>
#include <optional>
#include <set>

#include "daemon/plan/outcome.h"
#include "daemon/plan/task.h"

namespace dmaready {

// What a test measured, and the state of the node when it did.
struct TestResult {
  Measured measured;
  Uptime at;
  Properties versions;
  Properties conditions;
  std::set<Reason> faults;  // of the platform check
  DeviceIds ids;

  // No boot, kernel, driver or firmware has changed since.
  bool applies_to(const Task& task) const;
  // Whether the path can now carry clearly less than it could.
  bool has_narrowed(const Task& task) const;
  // A failure of the host that has appeared since. One that was there already did not stop the test.
  const Problem* find_new_fault(const Task& task) const;

  bool operator==(const TestResult&) const = default;
};

// All that is kept about one task for the length of a boot.
struct Record {
  static constexpr std::size_t kRoundsRemembered = 10;

  std::optional<TestResult> result;
  std::optional<Problem> suspension;  // a failure that kept the last attempt from testing

  // While the result is a failure that the probes may explain: the pass before it, which returns when they
  // see the cause end.
  std::optional<TestResult> earlier_pass;
  bool explained = false;

  Uptime excused_until;  // a job or a pause has kept the result standing
  bool lapsed = false;   // it ran out with no such excuse

  std::bitset<kRoundsRemembered> unconfirmed_rounds;  // the latest is bit 0
  std::optional<Problem> unconfirmed;                 // the latest of those failures
  bool in_doubt = false;                              // no result has come since

  // A worker that runs out of memory can take the daemon with it, so it is noted before it starts.
  bool has_worker = false;
  int deaths = 0;         // of the daemon during this test, since it last ended
  Properties died_under;  // the set-up in which the latest worker started

  bool retest = false;
  int bad_rounds = 0;  // in a row
  double jitter = 1;   // scales the wait for the next run

  // A pass stands for three intervals, or for as long as it is excused.
  Uptime get_expiry(Seconds interval) const;

  // What outlives a reboot or a new driver: a port that witnesses condemned. The peers may all be busy when
  // the node comes back, and only a pass with one of them shows that the port was mended.
  std::optional<Record> get_persistent_part() const;

  // `settled` says that the result leaves no reason for an early retry.
  void apply_result(const Task& task, Measured measured, bool settled, Uptime now);
  void apply_round(std::optional<Problem> unconfirmed_failure, bool has_result);
  // Voids a result of another boot, kernel, driver or firmware, and queues a retest after lesser changes.
  void apply_scan(const Task& task, Uptime scan_began);

  bool operator==(const Record&) const = default;
};

}  // namespace dmaready
