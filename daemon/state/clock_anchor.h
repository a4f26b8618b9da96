#pragma once

#include <chrono>
#include <string>

#include "core/base/clock.h"

namespace dmaready {

// Converts boot-clock readings to calendar times. Deadlines that must survive a reboot are stored as calendar
// times and compared through this, so that a step of the wall clock neither shortens nor extends them.
struct ClockAnchor {
  std::string boot_id;
  Timestamp boot_time;                // the wall clock at uptime 0
  std::chrono::seconds total_step{};  // the sum of all wall-clock steps, in every boot

  Timestamp to_wall_time(Uptime uptime) const {
    return boot_time + std::chrono::floor<std::chrono::seconds>(uptime.time_since_epoch());
  }
  // Advances with the boot clock, and by the downtime between boots.
  Timestamp to_steady_time(Uptime uptime) const { return to_wall_time(uptime) - total_step; }

  bool operator==(const ClockAnchor&) const = default;
};

}  // namespace dmaready
