#include "daemon/transfers/fabric/inquiry/conclusion.h"

#include <algorithm>
#include <format>

#include "core/base/join.h"

namespace dmaready {

std::string names_of_peers(const Trials& trials) {
  std::vector<std::string_view> names;
  for (const Trial* trial : trials) names.emplace_back(trial->peer.node);
  return join_strings(names, " and ");
}

Round blamed(const Trial& trial, Blame blame, const std::string& grounds) {
  Measured measured = trial.measured;
  for (Observation& seen : measured.observations) {
    if (!concerns_fabric(seen) && !is_own_error(seen)) continue;
    Problem& problem = *seen.problem;
    seen.blame = blame;
    problem.message = std::format("with {}: {}; {}", trial.peer.node, problem.message, grounds);
    if (problem.reason == Reason::corrupt_in_transit) {
      problem.likely_cause = std::exchange(problem.reason, Reason::data_mismatch);
    } else if (blame == Blame::undetermined && problem.status == Status::fail) {
      problem.status = Status::warn;
      seen.measurement.reset();
    }
  }
  return {std::move(measured), std::nullopt, true};
}

Decision unplaced(const Trial& trial, const RailPast& past, const std::string& grounds) {
  if (!past.fault) return {blamed(trial, Blame::undetermined, grounds), true};
  return {blamed(trial, past.fault->blame.value_or(Blame::node),
                 "it has not passed since witnesses placed the fault"),
          true};
}

Decision with_standing_fault(Decision decision, const RailPast& past) {
  if (auto* round = std::get_if<Round>(&decision.next); round != nullptr && past.fault)
    std::get<Measured>(round->outcome).observations.push_back(*past.fault);
  return decision;
}

Decision unblamed(const Trial& trial, const RailPast& past) {
  return with_standing_fault({Round{trial.measured, std::nullopt, true}, true}, past);
}

Observation unplaced_wrong_data(const Observation& seen, const Trial& trial) {
  const Round round = blamed({.peer = trial.peer, .measured = {{seen}}}, Blame::undetermined,
                             "the test ended before witnesses showed which end is at fault");
  Observation wrong = std::get<Measured>(round.outcome).observations.front();
  wrong.peer = trial.peer.node;
  wrong.accusers = {trial.as_accuser()};
  return wrong;
}

Round passed_except(const Trial& pass, const Trial& failure, Problem warning) {
  Measured measured = pass.measured;
  warning.status = Status::warn;
  Observation& noted = measured.observations.emplace_back(Observation{.problem = std::move(warning)});
  noted.peer = failure.peer.node;
  noted.leaf = measured.observations.front().leaf;
  noted.blame = Blame::path;
  return {std::move(measured), std::nullopt, true};
}

}  // namespace dmaready
