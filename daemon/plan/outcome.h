#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/model/finding.h"
#include "core/model/library.h"

namespace dmaready {

// What a test saw, as its worker told it. Floors are applied on reading, so a new floor judges old
// measurements.
struct Measured {
  Observations observations;
  std::vector<LoadedLibrary> libraries;
  Timestamp at;
  // Of the pair at the time: a port that is faster later must not make these measurements look slow.
  std::optional<double> expected_bytes_per_second;
  std::optional<double> capacity_bytes_per_second;
  double other_bytes_per_second = 0;  // traffic that was not ours; looked for only after a slow run

  bool operator==(const Measured&) const = default;
};

using Outcome = std::variant<Measured, Deferral>;

// One turn of a task: a run, and its repeat if it went badly.
struct Round {
  Outcome outcome;
  std::optional<Problem> unconfirmed;  // a failure of one run that the other did not, or could not, confirm
  bool started_worker = false;

  // Of a test with peers.
  std::vector<std::string> corrupting_peers;  // wrong data with them has proved to be their fault
  std::optional<Problem> with_named_peer;     // the one that an operator chose, whoever is to blame
};

inline bool is_corrupt(const Observation& observation) {
  return observation.get_reason() == Reason::data_mismatch;
}
inline bool has_failed(const Observation& observation) { return observation.get_status() == Status::fail; }

// Witnesses showed that this node's port does not reach its rail, so it is as good as down.
inline bool marks_port_faulty(const Observation& observation) {
  return observation.blame == Blame::node && has_failed(observation);
}

// Wrong data with no others than these peers, which have proved to be at fault.
inline bool is_excused(const Observation& observation, const std::vector<std::string>& corrupting_peers) {
  return !observation.accusers.empty() && std::ranges::all_of(observation.accusers, [&](const Accuser& one) {
    return std::ranges::contains(corrupting_peers, one.peer);
  });
}

// dmaready's own set-up kept it from finding out, which says nothing about the hardware.
inline bool is_own_fault(const Observation& observation) {
  return !observation.is_working() && observation.problem->fault == Fault::container;
}

}  // namespace dmaready
