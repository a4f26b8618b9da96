#include "core/base/clock.h"

#include <ctime>
#include <format>

namespace dmaready {

Uptime BootClock::now() {
  timespec boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &boot);
  return Uptime(std::chrono::seconds(boot.tv_sec) + std::chrono::nanoseconds(boot.tv_nsec));
}

ClockReading ClockReading::now() {
  return {BootClock::now(), std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now())};
}

bool is_heartbeat_due(ClockReading written, Seconds interval, ClockReading now) {
  return now.uptime - written.uptime >= interval || std::chrono::abs(now.time - written.time) > interval;
}

std::string format_time(Timestamp time) { return std::format("{:%FT%TZ}", time); }

std::optional<Timestamp> parse_time(const std::string& text) {
  std::tm parts{};
  const char* const end = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts);
  if (end == nullptr || *end != '\0') return std::nullopt;
  return Timestamp(std::chrono::seconds(::timegm(&parts)));
}

}  // namespace dmaready
