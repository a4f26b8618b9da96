#pragma once

#include <optional>

#include "probes/counters/reader.h"
#include "probes/topology/node_memory.h"

namespace dmaready {

// Brings a counter's memory up to date, and returns its rise since the last pass. A fall is a reset, after
// which a failure counts from zero. What was counted before the first sight is no rise. Of a rise over more
// than an hour, an hour's share counts.
std::uint64_t apply_reading(std::optional<CounterMemory>& memory, const CounterReading& reading, Uptime now);

// The warning or failure that the counter's rises have raised, while it stands.
std::optional<Problem> find_alarm(const CounterMemory& memory, const CounterReading& reading);

// Whether a recent move into or out of a pod explains `flaps` more.
bool track_handover(PortMemory& memory, bool in_pod, std::uint64_t flaps, Uptime now);

// `excused` says that a boot, an administrator or a pod may have taken the link down.
void apply_port_state(PortMemory& memory, bool up, bool down, bool excused, std::uint64_t counted_flaps,
                      Uptime now);
bool is_flapping(const PortMemory& memory, Uptime now);

}  // namespace dmaready
