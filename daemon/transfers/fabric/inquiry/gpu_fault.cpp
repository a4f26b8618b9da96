#include "daemon/transfers/fabric/inquiry/gpu_fault.h"

#include <algorithm>

#include "daemon/transfers/fabric/inquiry/conclusion.h"

namespace dmaready {
namespace {

bool wants_loopback(const RoundEvidence& evidence) {
  return !evidence.loopback && evidence.may_seek(Need::loopback);
}

bool explains(const std::optional<Measured>& loopback, const Observation& fault) {
  const auto errs_in = [&loopback](const std::optional<Mode>& mode) {
    return loopback && std::ranges::any_of(loopback->observations, [&mode](const Observation& seen) {
             return seen.mode == mode && is_own_error(seen);
           });
  };
  // One that errs in host memory too may never have worked here.
  return errs_in(fault.mode) && !errs_in(RdmaMode::host);
}

}  // namespace

Decision after_loopback(Decision decision, const RoundEvidence& evidence) {
  auto* const round = std::get_if<Round>(&decision.next);
  if (round == nullptr || (evidence.past.is_condemned() && !evidence.past.awaits_loopback)) return decision;
  Observations& result = std::get<Measured>(round->outcome).observations;
  const auto fault = std::ranges::find_if(result, marks_port_faulty);
  const Trials on_gpu = those(all_of(evidence.trials), &Trial::fails_only_with_gpu);
  if (fault == result.end() || !is_with_gpu(*fault) || on_gpu.empty()) return decision;

  if (wants_loopback(evidence)) return {Wanted{Need::loopback}, true};
  if (explains(evidence.loopback, *fault)) return unblamed(*on_gpu.back(), evidence.past);
  if (!evidence.loopback) {
    result.push_back({.problem = Problem{Status::unknown, Reason::not_tested_yet,
                                         "the loopback has yet to show whether the fault is one GPU's"}});
  }
  return decision;
}

std::optional<Decision> decide_on_overdue_loopback(const RoundEvidence& evidence) {
  if (!evidence.past.fault || !evidence.past.awaits_loopback) return std::nullopt;
  if (wants_loopback(evidence)) return Decision{Wanted{Need::loopback}, true};
  Observation fault = *evidence.past.fault;
  if (!explains(evidence.loopback, fault)) return std::nullopt;
  fault.blame.reset();
  fault.problem.value().message += "; but the loopback has since shown that the fault is this GPU's";
  return Decision{Round{Measured{.observations = {std::move(fault)}, .at = evidence.loopback.value().at}},
                  true};
}

}  // namespace dmaready
