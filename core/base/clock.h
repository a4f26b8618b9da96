#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace dmaready {

using Seconds = std::chrono::duration<double>;
using Timestamp = std::chrono::sys_seconds;

// Ages and schedules use the boot clock, which no clock step moves and which a restart shares.
struct BootClock {
  using duration = Seconds;
  using time_point = std::chrono::time_point<BootClock, Seconds>;
  static time_point now();
};
using Uptime = BootClock::time_point;

// One instant on both clocks.
struct ClockReading {
  Uptime uptime;
  Timestamp time;

  static ClockReading now();
};

// Whether a heartbeat last written at `written` is due. Other machines compare its wall-clock time with
// theirs, so a step of that clock brings it forward; none delays it.
bool is_heartbeat_due(ClockReading written, Seconds interval, ClockReading now);

// RFC 3339 in UTC.
std::string format_time(Timestamp time);
std::optional<Timestamp> parse_time(const std::string& text);

}  // namespace dmaready
