#include "daemon/output/journal.h"

#include <algorithm>
#include <format>
#include <set>

#include <spdlog/spdlog.h>

#include "core/base/join.h"
#include "core/base/text.h"
#include "daemon/output/problems.h"

namespace dmaready {
namespace {

std::string format_transfer_name(const Finding& finding) {
  return std::string(trim(std::format("{} {}", finding.mode ? get_name(*finding.mode) : "",
                                      finding.direction ? get_name(*finding.direction) : "")));
}

// A failed precondition is listed under each check that it stops, and counts once.
auto make_problem_key(const Finding& one) {
  return std::tuple(one.get_reason(), one.get_status(), one.subject.gpu, one.subject.port, one.subject.volume,
                    one.mode);
}

}  // namespace

void log_round(const TestKind& kind, const Task& task, const Round& round) {
  const auto name = std::format("{} {}", get_name(task.subject.check), task.subject.get_devices());
  const auto* measured = std::get_if<Measured>(&round.outcome);
  if (round.unconfirmed) {
    spdlog::warn("{}: one run failed, and {}: {}: {}", name,
                 measured != nullptr ? "the other did not" : "could not be repeated",
                 get_name(round.unconfirmed->reason), round.unconfirmed->message);
  }
  if (measured == nullptr) return;

  std::vector<std::string> parts;
  for (const Finding& finding : kind.grade(task, *measured)) {
    std::string part = format_transfer_name(finding);
    if (finding.measurement)
      part += std::format(" {} GB/s", format_significant(*finding.get_rate() / kGigabyte));
    if (finding.mode && finding.get_status() == Status::unsupported) {
      part += " not available";
    } else if (finding.problem) {
      part += std::format(" {}", get_name(finding.problem->reason));
    }
    parts.emplace_back(part.empty() ? finding.get_message() : trim(part));
  }
  spdlog::info("tested {}: {}", name, join_strings(parts, ", "));
}

void log_changes(const Report& before, const Report& after) {
  std::set<decltype(make_problem_key(Finding()))> known;
  std::set<std::string> notes;
  for (const Finding& finding : before.findings) {
    const auto note = format_informational_note(before, finding);
    if (note) notes.insert(*note);
    if (!note) known.insert(make_problem_key(finding));
  }
  for (const Finding& finding : after.findings) {
    if (!finding.problem || finding.get_reason() == Reason::not_tested_yet ||
        !known.insert(make_problem_key(finding)).second)
      continue;
    if (const auto note = format_informational_note(after, finding)) {
      if (notes.insert(*note).second) spdlog::info("{}", *note);
      continue;
    }
    const Problem& problem = *finding.problem;
    std::vector<std::string> about = {std::string(get_name(finding.subject.check)),
                                      finding.subject.get_devices(), format_transfer_name(finding)};
    std::erase(about, "");
    spdlog::log(has_failed(finding) || finding.is_working() ? spdlog::level::warn : spdlog::level::info,
                "{}: {} {}: {}. Fix: {}", join_strings(about, " "), get_name(problem.status),
                get_name(problem.reason), problem.message, problem.fix);
  }
  if (before.summary == after.summary && before.scanned_at) return;
  spdlog::log(after.ready == Tristate::no ? spdlog::level::warn : spdlog::level::info, "{}: {}",
              after.ready == Tristate::yes ? "ready" : "not ready", after.summary);
}

}  // namespace dmaready
