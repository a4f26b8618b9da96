#include "daemon/plan/evaluation.h"

#include <algorithm>

#include "daemon/plan/outcome.h"

namespace dmaready {
namespace {

int rank_answer(Tristate answer) { return answer == Tristate::no ? 0 : answer == Tristate::unknown ? 1 : 2; }

// How much a finding tells an operator: a failure says more than an absent mode.
int rank_severity(const Finding* why) {
  if (why == nullptr) return 0;
  if (is_corrupt(*why)) return 5;
  if (why->get_reason() == Reason::not_tested_yet) return 1;
  if (!has_failed(*why)) return 2;
  return why->measurement ? 3 : 4;  // slow, or not at all
}

Evaluation choose_more_severe(Evaluation one, Evaluation other) {
  return rank_severity(other.why) > rank_severity(one.why) ? other : one;
}

}  // namespace

Evaluation evaluate_status(const Finding& finding) {
  if (finding.is_working()) return {Tristate::yes};
  const bool refuted =
      (has_failed(finding) || finding.get_status() == Status::unsupported) && !is_own_fault(finding);
  return {refuted ? Tristate::no : Tristate::unknown, &finding};
}

Evaluation combine_all(Evaluation one, Evaluation other) {
  if (one.answer == other.answer) return choose_more_severe(one, other);
  return rank_answer(one.answer) < rank_answer(other.answer) ? one : other;
}

Evaluation combine_any(Evaluation one, Evaluation other) {
  if (one.answer == other.answer) return choose_more_severe(one, other);
  return rank_answer(one.answer) > rank_answer(other.answer) ? one : other;
}

Evaluation evaluate_common_findings(const Evidence& evidence) {
  Evaluation whole{Tristate::yes};
  for (const Finding* finding : evidence) {
    const bool general = !finding->mode && finding->get_status() != Status::skipped;
    if (general || is_corrupt(*finding)) whole = combine_all(whole, evaluate_status(*finding));
  }
  return whole;
}

Evaluation evaluate_mode(const Evidence& evidence, Mode mode, std::span<const Direction> directions,
                         Evaluation untried) {
  Evaluation judged{Tristate::yes};
  for (const Finding* finding : evidence) {
    if (finding->mode == mode) judged = combine_all(judged, evaluate_status(*finding));
    if (!finding->mode && finding->get_status() == Status::skipped && untried.why == nullptr)
      untried.why = finding;
  }
  for (const Direction direction : directions) {
    if (!find_working_rate(evidence, mode, direction)) judged = combine_all(judged, untried);
  }
  return judged;
}

Evaluation evaluate_directness(const Evidence& evidence, Mode mode) {
  Evaluation judged{Tristate::yes};
  for (const Finding* finding : evidence) {
    const Tristate direct = finding->direct.value_or(Tristate::unknown);
    if (finding->mode == mode && direct != Tristate::yes) judged = combine_all(judged, {direct, finding});
  }
  return judged;
}

std::optional<double> find_working_rate(const Evidence& evidence, Mode mode, Direction direction) {
  for (const Finding* finding : evidence) {
    if (finding->mode == mode && finding->direction == direction && finding->is_working() &&
        finding->measurement)
      return finding->get_rate();
  }
  return std::nullopt;
}

}  // namespace dmaready
