#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>

#include "daemon/plan/claim.h"
#include "daemon/plan/outcome.h"

namespace dmaready {

// Whether this reason for putting a test off keeps its last result standing.
inline bool extends_validity(Reason reason) {
  using enum Reason;
  return reason == gpu_busy || reason == nic_in_use || reason == port_disabled || reason == volume_full;
}

// Whether a failure condemns its GPU, whichever test met it.
inline bool shows_unhealthy_gpu(const Observation& observation) {
  using enum Reason;
  const auto reason = observation.get_reason();
  return has_failed(observation) && (reason == gpu_not_responding || reason == gpu_memory_unavailable ||
                                     reason == gpu_held_by_dead_process);
}

// What is going on now; a restart forgets it.
struct Activity {
  // A task whose last turn was put off.
  struct Delay {
    Problem why;
    Uptime since;                      // for this reason
    Uptime next;                       // try
    int turns = 0;                     // in a row, for this reason
    bool excuses = false;              // the last result stands meanwhile
    std::optional<Problem> own_fault;  // one that a worker met lasts until another gets past it
    bool met_by_worker = false;
  };

  // A task that is due, and waits for its devices or runs.
  struct ActiveRun {
    Uptime since;
    std::optional<Uptime> overdue_at;  // set once it runs
    bool is_retest = false;            // an operator asked for it
    bool voided = false;               // the probes saw a device go away under it
  };

  // The devices of a session with a peer, whichever end began it.
  struct Hold {
    Claim claim;
    Uptime overdue_at;
  };

  struct Counts {
    std::uint64_t passed = 0;
    std::uint64_t failed = 0;
    std::map<std::pair<Reason, bool>, std::uint64_t> failures;  // by reason, and whether it was confirmed
  };

  std::map<Subject, Delay> delays;
  std::map<Subject, ActiveRun> turns;
  std::map<Subject, Hold> holds;
  std::map<std::pair<Check, std::optional<PciAddress>>, Counts> counts;

  Uptime scan_overdue_at;
  std::optional<Timestamp> scanned_at;  // none until the first scan ends

  // Whether the task's run, or its session with a peer, has passed its deadline.
  bool is_overdue(const Subject& subject, Uptime now) const {
    const auto turn = turns.find(subject);
    const auto hold = holds.find(subject);
    return (turn != turns.end() && turn->second.overdue_at.value_or(Uptime::max()) <= now) ||
           (hold != holds.end() && hold->second.overdue_at <= now);
  }
  bool has_overdue_task(Uptime now) const {
    const auto is_late = [&](const Subject& subject) { return is_overdue(subject, now); };
    return std::ranges::any_of(std::views::keys(turns), is_late) ||
           std::ranges::any_of(std::views::keys(holds), is_late);
  }
};

}  // namespace dmaready
