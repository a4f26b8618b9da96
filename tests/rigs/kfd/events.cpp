// Events, on which the runtime's threads sleep until an engine has finished.

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <span>
#include <vector>

#include "tests/rigs/kfd/driver.h"

namespace kfd {

int create_event(kfd_ioctl_create_event_args& call, Lock& /*lock*/) {
  const bool has_slot =
      call.event_type == KFD_IOC_EVENT_SIGNAL || call.event_type == KFD_IOC_EVENT_DEBUG_EVENT;
  std::uint32_t id = has_slot ? 1 : 1U << 30;
  while (process().events.contains(id)) ++id;
  if (has_slot && id >= KFD_SIGNAL_EVENT_LIMIT) return ENOSPC;
  process().events[id] = {.auto_reset = call.auto_reset != 0};
  call.event_id = call.event_trigger_data = call.event_slot_index = id;
  call.event_page_offset = has_slot ? 1 : 0;  // the runtime only asks whether it is 0
  return 0;
}

int destroy_event(kfd_ioctl_destroy_event_args& call, Lock& /*lock*/) {
  process().events_changed.notify_all();
  return process().events.erase(call.event_id) != 0 ? 0 : EINVAL;
}

int set_event(kfd_ioctl_set_event_args& call, Lock& /*lock*/) {
  process().raise_event(call.event_id);
  return 0;
}

// An event counts if it is still signalled, or has been since the age that the caller last saw.
int wait_events(kfd_ioctl_wait_events_args& call, Lock& lock) {
  struct Wait {
    AwaitedEvent* awaited;
    std::uint64_t age_seen;
  };
  auto& events = process().events;
  std::vector<Wait> waits;
  for (AwaitedEvent& awaited : std::span(pointer<AwaitedEvent>(call.events_ptr), call.num_events)) {
    if (!events.contains(awaited.id)) return EINVAL;
    const Event& event = events[awaited.id];
    const std::uint64_t age = awaited.last_age != 0 ? awaited.last_age : event.age;
    waits.push_back({&awaited, event.signalled ? 0 : age});
  }
  const auto fired = [&](const Wait& wait) {
    return !events.contains(wait.awaited->id) || events[wait.awaited->id].age != wait.age_seen;
  };
  const bool done = process().events_changed.wait_for(lock, std::chrono::milliseconds(call.timeout), [&] {
    return call.wait_for_all != 0 ? std::ranges::all_of(waits, fired) : std::ranges::any_of(waits, fired);
  });
  call.wait_result = done ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  for (const Wait& wait : waits) {
    if (!done || !fired(wait)) continue;
    if (!events.contains(wait.awaited->id)) return EIO;
    Event& event = events[wait.awaited->id];
    if (event.auto_reset) event.signalled = false;
    if (wait.awaited->last_age != 0) wait.awaited->last_age = event.age;
  }
  return 0;
}

}  // namespace kfd
