#pragma once

#include <optional>
#include <vector>

#include "daemon/plan/outcome.h"
#include "daemon/plan/task.h"

namespace dmaready {

// A transfer that gave wrong data. It outlives reboots, renames and changes of address.
struct Corruption {
  static constexpr Seconds kCleanTimeNeeded = std::chrono::hours(24);
  static constexpr int kCleanRoundsNeeded = 3;

  Finding finding;
  DeviceIds ids;
  Seconds clean_time{};
  int clean_rounds = 0;
  std::optional<Uptime> last_clean;  // not stored: only time between two clean rounds in a row counts

  bool operator==(const Corruption&) const = default;
};

struct CorruptionLog {
  std::vector<Corruption> entries;
  // Wrong data with a peer, while witnesses are still being heard. It stands if the daemon dies first.
  std::vector<Corruption> suspicions;

  void add(const Finding& corrupt, const DeviceIds& ids);
  void add_suspicion(const Finding& corrupt, const DeviceIds& ids);
  // Drops what was held against this path only until these peers proved to be at fault. Its other suspicions
  // now stand.
  void resolve_suspicions(const Subject& subject, const std::vector<std::string>& corrupting_peers = {});
  // A round on this path that ended with these observations, or with none if it was put off. It is clean for
  // an entry only if it verified the very transfer that was corrupt.
  void apply_round(const Subject& subject, const Observations& observations, bool is_retest, Uptime now);
  // Follows a device's change of name or address, and the wire's wrong data to the GPU that now tests that
  // port.
  void apply_plan(const HostScan& scan, const std::vector<Task>& tasks);

  // All but those of a GPU that is excluded, or is missing and fails for that.
  Findings list_active(const HostScan& scan, const std::vector<Task>& tasks) const;

  bool operator==(const CorruptionLog&) const = default;
};

}  // namespace dmaready
