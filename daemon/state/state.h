#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/json.h"
#include "daemon/state/clock_anchor.h"
#include "daemon/state/corruption.h"
#include "daemon/state/history.h"
#include "daemon/state/record.h"

namespace dmaready {

// What outlives a restart. The records last for one boot, and the rest across boots.
struct State {
  std::string boot_id;
  std::map<Subject, Record> records;
  ClockAnchor clock;
  std::optional<Timestamp> paused_until;
  std::optional<std::chrono::seconds> pause_length;  // as requested; unknown in files of earlier releases

  NodeMemory memory;
  CorruptionLog corruption;
  History history;
  std::map<std::string, Json> kind_memories;  // by the kind's name

  Json unread = Json::object();  // what a later release stored, kept as it was for that release's return

  // Null if there is none, or its result is void.
  const Record* find(const Task& task) const;
  bool is_paused(ClockReading now) const { return paused_until > clock.to_wall_time(now.uptime); }

  // Moves `clock` and `paused_until` with a step of the wall clock. Call it after apply_boot_id.
  void synchronize_clock(ClockReading now);
  // A `length` of zero ends the pause.
  void set_pause(Seconds length, ClockReading now);

  // Keeps only the records that are provably of this boot.
  void apply_boot_id(const std::string& running_boot);
  void keep_persistent_records();
  void apply_scan(const HostScan& scan, const std::vector<Task>& tasks, Uptime began);
  // See CorruptionLog::settle.
  void resolve_corruption(const Subject& subject, const std::vector<std::string>& corrupting_peers);
  // Drops what no retest can clear, since its path is no longer tested or its mode has gone.
  void forget_untestable_corruption(const std::vector<Task>& tasks);
  // For a state that may have missed bad news.
  void drop_passes();

  bool operator==(const State&) const = default;
};

}  // namespace dmaready
