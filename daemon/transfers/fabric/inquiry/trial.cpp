#include "daemon/transfers/fabric/inquiry/trial.h"

#include <algorithm>

namespace dmaready {

bool concerns_fabric(const Observation& seen) {
  return seen.problem && is_between_nodes(seen.problem->reason);
}

bool is_own_error(const Observation& seen) { return has_failed(seen) && is_nic_error(seen.problem->reason); }

bool is_with_gpu(const Observation& seen) { return seen.mode && seen.mode != RdmaMode::host; }

TrialResult Trial::result() const {
  const auto proves = [&](RdmaDirection direction) {
    return has([=](const Observation& one) {
      return one.measurement && one.is_working() && one.direction == direction && one.mode != RdmaMode::host;
    });
  };
  if (shows(Reason::corrupt_in_transit)) return TrialResult::corrupt;
  if (shows(Reason::some_paths_fail)) return TrialResult::partial;
  if (has([](const Observation& one) { return has_failed(one) && concerns_fabric(one); }))
    return TrialResult::failed;
  if (has(has_failed)) return TrialResult::own_fault;
  // Heavy loss ends the ladder before its GPU rung.
  if (has(concerns_fabric)) return TrialResult::degraded;
  return proves(RdmaDirection::to_peer) && proves(RdmaDirection::from_peer) ? TrialResult::clean
                                                                            : TrialResult::own_fault;
}

bool Trial::fails_only_with_gpu() const {
  return has(has_failed) && !has([](const Observation& one) { return has_failed(one) && !is_with_gpu(one); });
}

bool Trial::has_peer_of(const Trial& other) const {
  return peer.instance == other.peer.instance || address == other.address ||
         (!peer.address.empty() && peer.address == other.peer.address && peer.node == other.peer.node);
}

bool Trial::shows(Reason reason) const {
  return std::ranges::contains(measured.observations, reason, &Observation::get_reason);
}

std::optional<Problem> Trial::problem() const {
  const Observations& all = measured.observations;
  const auto worst = std::ranges::max_element(
      all, {}, [](const Observation& one) { return std::pair(has_failed(one), one.problem.has_value()); });
  return worst == all.end() ? std::nullopt : worst->problem;
}

Trials with_result(const Trials& trials, TrialResult result) {
  return those(trials, [=](const Trial& one) { return one.result() == result; });
}

Trials with_testimony(const Trials& trials, Testimony testimony) {
  return those(trials, [=](const Trial& one) { return one.testimony == testimony; });
}

Trials latest_of(const Trials& trials) {
  Trials latest;
  for (const Trial* trial : trials) {
    std::erase_if(latest, [&](const Trial* one) { return one->has_peer_of(*trial); });
    latest.push_back(trial);
  }
  return latest;
}

Trials all_of(const std::vector<Trial>& trials) {
  Trials all;
  for (const Trial& trial : trials) all.push_back(&trial);
  return all;
}

}  // namespace dmaready
