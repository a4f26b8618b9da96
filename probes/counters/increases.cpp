#include "probes/counters/increases.h"

#include <algorithm>
#include <format>

namespace dmaready {
namespace {

constexpr Seconds kHour{3600};
// The memory is stored whenever it changes, so a counter at rest changes it only this often.
constexpr Seconds kFlapRefresh{1200};
constexpr std::size_t kFlapsToFail = 3;
// A CNI plugin and the pod's own setup take the link down a few times.
constexpr Seconds kHandoverTime{60};
constexpr std::uint64_t kHandoverFlaps = 4;

void add_flaps(FlapMemory& flaps, std::uint64_t count, Uptime now) {
  flaps.total += count;
  flaps.latest.insert(flaps.latest.end(), std::min<std::uint64_t>(count, kFlapsToFail), now);
  while (flaps.latest.size() > kFlapsToFail) flaps.latest.erase(flaps.latest.begin());
}

}  // namespace

std::uint64_t apply_reading(std::optional<CounterMemory>& memory, const CounterReading& reading, Uptime now) {
  if (!memory) memory = {reading.value, now};
  const Seconds age = now - memory->at;
  const bool fell = reading.value < memory->value;
  const std::uint64_t since_reset = reading.rise == IncreaseKind::failure ? reading.value : 0;
  std::uint64_t rise = fell ? since_reset : reading.value - memory->value;
  if (reading.rise != IncreaseKind::failure && age > kHour + kFlapRefresh)
    rise = static_cast<std::uint64_t>(static_cast<double>(rise) * (kHour / age));

  const bool alarming = rise > 0 && (reading.rise == IncreaseKind::failure ||
                                     (reading.rise == IncreaseKind::storm && rise >= reading.storm));
  if (alarming) {
    memory->alarming_rise = reading.rise == IncreaseKind::failure ? memory->alarming_rise + rise : rise;
    memory->alarm_at = now;
  } else if (reading.rise == IncreaseKind::storm && memory->alarm_at && now - *memory->alarm_at > kHour) {
    memory->alarm_at.reset();
  }
  const bool is_due = reading.rise == IncreaseKind::flap
                          ? rise > 0 || age >= kFlapRefresh
                          : reading.rise == IncreaseKind::storm && age >= kHour;
  if (fell || alarming || is_due) {
    memory->value = reading.value;
    memory->at = now;
  }
  return rise;
}

std::optional<Problem> find_alarm(const CounterMemory& memory, const CounterReading& reading) {
  if (!memory.alarm_at) return std::nullopt;
  const std::string evidence =
      std::format("{} in {} rose by {}", reading.name, reading.file, memory.alarming_rise);
  if (reading.rise == IncreaseKind::failure)
    return Problem(Status::fail, Reason::uncorrectable_error, evidence + " in this boot");
  return Problem(Status::warn, Reason::error_storm,
                 std::format("{} within an hour; the threshold is {}", evidence, reading.storm));
}

bool track_handover(PortMemory& memory, bool in_pod, std::uint64_t flaps, Uptime now) {
  if (memory.in_pod != in_pod) {
    memory.in_pod = in_pod;
    memory.handover_at = now;
    memory.handover_flaps = 0;
    return true;
  }
  if (!memory.handover_at) return false;
  memory.handover_flaps += flaps;
  if (now - *memory.handover_at >= kHandoverTime || memory.handover_flaps > kHandoverFlaps)
    memory.handover_at.reset();
  return memory.handover_at.has_value();
}

void apply_port_state(PortMemory& memory, bool up, bool down, bool excused, std::uint64_t counted_flaps,
                      Uptime now) {
  if (!excused && !memory.excused) {
    add_flaps(memory.seen, memory.was_up && down ? 1 : 0, now);
    add_flaps(memory.counted, counted_flaps, now);
  }
  memory.was_up = up;
  memory.excused = excused;
}

bool is_flapping(const PortMemory& memory, Uptime now) {
  const auto has_enough = [&](const FlapMemory& flaps) {
    return flaps.latest.size() >= kFlapsToFail && now - flaps.latest.front() < kHour;
  };
  return has_enough(memory.seen) || has_enough(memory.counted);
}

}  // namespace dmaready
