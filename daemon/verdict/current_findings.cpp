#include "daemon/verdict/current_findings.h"

#include <algorithm>
#include <format>

#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::size_t kUnconfirmedToWarn = 3;
constexpr double kLoopbackHeadroom = 1.1;  // a loopback can pass its port's rate by a little

template <class Map>
const typename Map::mapped_type* get_entry(const Map& map, const Task& task) {
  const auto found = map.find(task.subject);
  return found == map.end() ? nullptr : &found->second;
}

class ResultValidator {
 public:
  ResultValidator(const VerdictInput& situation, const TestKind& kind)
      : situation_(situation),
        kind_(kind),
        interval_(kind.get_info().interval),
        is_queue_advancing_(!situation.activity.has_overdue_task(situation.now.uptime)) {}

  Findings get_findings(const Task& task) const {
    if (task.failed_precondition && task.failed_precondition->status != Status::skipped)
      return {};  // the failed precondition is listed instead
    if (situation_.activity.is_overdue(task.subject, situation_.now.uptime))
      return {{task.subject, {Status::unknown, Reason::stale, "the test has exceeded its deadline"}}};

    Findings findings;
    const Record* record = situation_.state.find(task);
    const auto* delay = get_entry(situation_.activity.delays, task);
    if (record != nullptr && record->result) findings = get_result_findings(task, *record);
    if (record != nullptr && record->suspension) {
      findings.emplace_back(task.subject, *record->suspension);
    } else if (delay != nullptr) {
      findings.emplace_back(task.subject, delay->why);
    }
    if (findings.empty() && !task.failed_precondition)
      findings.emplace_back(task.subject,
                            Problem{Status::unknown, Reason::not_tested_yet, "there is no result yet"});
    if (const auto warning = record != nullptr ? find_intermittent_failure(*record) : std::nullopt)
      findings.emplace_back(task.subject, *warning);
    return findings;
  }

 private:
  bool is_fresh(const Task& task, const Record& record) const {
    if (record.lapsed) return false;
    const Uptime expiry = record.get_expiry(interval_);
    const auto* delay = get_entry(situation_.activity.delays, task);
    const auto* turn = get_entry(situation_.activity.turns, task);
    return situation_.now.uptime < expiry || situation_.state.is_paused(situation_.now) ||
           task.failed_precondition ||
           (is_queue_advancing_ &&
            ((delay != nullptr && delay->excuses) || (turn != nullptr && turn->since < expiry)));
  }

  // A sign that the measurements can no longer hold.
  std::optional<Problem> find_suspension(const Task& task, const TestResult& result) const {
    // A NIC inside a pod shows no address and no device node, and that is no fault.
    if (task.failed_precondition) return std::nullopt;
    if (const Problem* fault = result.find_new_fault(task)) {
      return Problem{Status::fail, fault->reason, "the last result is suspended: " + fault->message,
                     fault->fix};
    }
    if (!result.has_narrowed(task)) return std::nullopt;

    // What the test would find, at best, on the path as it is.
    const double capacity = *task.pair->capacity_bytes_per_second;
    Measured at_best = result.measured;
    bool holds = true;
    for (Observation& observation : at_best.observations) {
      if (!observation.measurement || *observation.get_rate() <= capacity * kLoopbackHeadroom) continue;
      observation.measurement->bytes_per_second = capacity;
      holds = false;
    }
    if (holds) return std::nullopt;
    const bool would_fail = std::ranges::any_of(
        kind_.grade(task, at_best), [](const Finding& one) { return one.measurement && has_failed(one); });
    return Problem{would_fail ? Status::fail : Status::unknown, Reason::below_floor,
                   std::format("the last result is suspended: the path can now carry only {} GB/s",
                               format_significant(capacity / kGigabyte))};
  }

  Findings get_result_findings(const Task& task, const Record& record) const {
    Findings findings = kind_.grade(task, record.result->measured);
    auto instead = find_suspension(task, *record.result);
    if (!instead && !is_fresh(task, record)) {
      instead = Problem{Status::unknown, Reason::result_expired,
                        "the last pass was at " + format_time(record.result->measured.at)};
    }
    // Only good news goes.
    if (instead && std::erase_if(findings, [](const Finding& one) { return one.is_working(); }) > 0) {
      findings.emplace_back(task.subject, *instead).measured_at = record.result->measured.at;
    }
    return findings;
  }

  static std::optional<Problem> find_intermittent_failure(const Record& record) {
    const std::size_t count = record.unconfirmed_rounds.count();
    if (!record.unconfirmed || (!record.in_doubt && count < kUnconfirmedToWarn)) return std::nullopt;
    const auto how = record.in_doubt
                         ? std::string("the last run failed, and could not be repeated")
                         : std::format("{} of the last {} rounds failed once, and passed when repeated",
                                       count, Record::kRoundsRemembered);
    return Problem{Status::warn, Reason::intermittent_failure,
                   std::format("{}; the latest failure was {}: {}", how, get_name(record.unconfirmed->reason),
                               record.unconfirmed->message)};
  }

  const VerdictInput& situation_;
  const TestKind& kind_;
  Seconds interval_;
  bool is_queue_advancing_;  // no test has hung, so one that waits for its turn will get it
};

// Corruption takes the place of any later measurement of the same transfer.
void add_corruption(Findings& findings, const VerdictInput& situation, Check check) {
  for (const Finding& corrupt : situation.state.corruption.list_active(situation.scan, situation.tasks)) {
    if (corrupt.subject.check != check) continue;
    std::erase_if(findings, [&corrupt](const Finding& fresh) {
      return fresh.subject == corrupt.subject && (fresh.measurement || is_corrupt(fresh)) &&
             fresh.mode == corrupt.mode &&
             (fresh.direction == corrupt.direction || (!corrupt.direction && fresh.measurement));
    });
    findings.push_back(corrupt);
  }
}

}  // namespace

Findings find_failed_preconditions(const HostScan& scan, const KindInfo& kind) {
  Findings findings;
  for (const FailedPrecondition& failed_precondition : scan.failed_preconditions) {
    if (kind.uses_network || failed_precondition.part == FailedPrecondition::Part::gpu)
      findings.push_back(failed_precondition.to_finding(kind.check));
  }
  return findings;
}

Findings collect_current_findings(const VerdictInput& situation, const TestKind& kind) {
  const KindInfo info = kind.get_info();
  const Subject node{info.check};
  // Even with nothing to test on, a node with no GPU has none of the kind's capabilities.
  Findings findings = !info.unconfigured || situation.scan.inventory.gpus.empty()
                          ? find_failed_preconditions(situation.scan, info)
                          : Findings();
  if (info.unconfigured) {
    // A test that is simply off is worth a line only to those who require it.
    if (info.unconfigured->status != Status::skipped ||
        std::ranges::contains(situation.settings.required, info.capabilities.front()))
      findings.emplace_back(node, *info.unconfigured);
  } else if (situation.state.is_paused(situation.now)) {
    findings.emplace_back(node, Problem{Status::skipped, Reason::paused,
                                        "paused until " + format_time(*situation.state.paused_until)});
  }

  const ResultValidator standing(situation, kind);
  for (const Task& task : situation.tasks) {
    if (task.subject.check == info.check) findings.append_range(standing.get_findings(task));
  }
  add_corruption(findings, situation, info.check);
  kind.review(findings, situation.scan, situation.state.history.get_baseline(info.check));
  return findings;
}

}  // namespace dmaready
