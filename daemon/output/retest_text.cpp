#include "daemon/output/retest_text.h"

#include <format>
#include <map>
#include <set>

#include "core/model/device_names.h"
#include "daemon/plan/outcome.h"

namespace dmaready {
namespace {

// A finding with no time is no test's result, so it tells what stands in the test's way.
std::optional<Reason> find_skip_reason(const Report& report, const Subject& test) {
  std::optional<Reason> general;
  for (const Finding& finding : report.findings) {
    const Subject& about = finding.subject;
    if (about.check != test.check || !about.concerns(test) || finding.is_working() || finding.measured_at)
      continue;
    if (!about.volume.empty() && about.volume != test.volume) continue;
    if (about.gpu && finding.get_reason() != Reason::not_tested_yet) return finding.get_reason();
    if (!general) general = finding.get_reason();
  }
  return general;
}

}  // namespace

std::string format_skipped_tests(const Report& report, const RetestOutcome& retest, Style style) {
  std::map<std::pair<Check, std::optional<Reason>>, std::set<PciAddress>> groups;
  for (const Subject& test : retest.left_out) {
    auto& gpus = groups[{test.check, find_skip_reason(report, test)}];
    if (test.gpu) gpus.insert(*test.gpu);
  }
  std::string text;
  for (const auto& [group, gpus] : groups) {
    const auto& [check, reason] = group;
    std::string line = std::format("The retest left out {}{}{}.", get_name(check), gpus.empty() ? "" : " on ",
                                   format_gpu_names(report.inventory, gpus));
    if (reason) line += std::format(" {} [{}]", describe(*reason).meaning, get_name(*reason));
    text += format_paragraph(line, style);
  }
  return text;
}

std::string format_peer_problems(const RetestOutcome& retest, Style style) {
  std::string text;
  for (const Finding& one : retest.peer_problems) {
    if (!one.problem) continue;
    text += format_paragraph(
        std::format("{} {} {} [{}]", one.subject.port ? one.subject.port->get_label() : "",
                    has_failed(one) ? "failed" : "warned", one.get_message(), get_name(one.problem->reason)),
        style);
  }
  return text;
}

}  // namespace dmaready
