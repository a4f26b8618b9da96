#include "daemon/output/table.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "core/base/join.h"
#include "core/base/text.h"
#include "core/model/device_names.h"
#include "daemon/output/device_table.h"
#include "daemon/output/problems.h"
#include "daemon/verdict/summary.h"

namespace dmaready {
namespace {

std::string format_capability_lines(const Report& report, Style style) {
  std::string text;
  for (const auto& [answer, label] :
       {std::pair(Tristate::yes, "Has"), {Tristate::no, "Lacks"}, {Tristate::unknown, "Not known"}}) {
    std::vector<std::string> names;
    for (const auto& [capability, state] : report.capabilities) {
      if (state == answer)
        names.push_back(std::format("{}{}", get_name(capability),
                                    std::ranges::contains(report.required, capability) ? " (required)" : ""));
    }
    if (!names.empty())
      text += format_paragraph(std::format("{}: {}", label, join_strings(names, ", ")), style);
  }
  return text;
}

std::string format_passes_without_figures(const Report& report, Style style) {
  std::map<std::pair<Check, std::string>, std::set<PciAddress>> passes;
  for (const Finding& finding : report.findings) {
    if (finding.problem || finding.mode) continue;
    auto& gpus = passes[{finding.subject.check, finding.note}];
    if (finding.subject.gpu) gpus.insert(*finding.subject.gpu);
  }
  std::string text;
  for (const auto& [pass, gpus] : passes) {
    text +=
        format_paragraph(std::format("Checked {}{}{}: {}", get_name(pass.first), gpus.empty() ? "" : " on ",
                                     format_gpu_names(report.inventory, gpus), pass.second),
                         style);
  }
  return text;
}

// It is painted last, so that the colour's codes neither count as width nor are made printable.
std::string format_answer_line(std::string_view about, Tristate answer, std::string_view word,
                               std::string_view why, Style style) {
  const std::string head = sanitize_text(about) + ": ";
  if (answer == Tristate::unknown) word = "CANNOT TELL";
  const Status status = answer == Tristate::yes  ? Status::pass
                        : answer == Tristate::no ? Status::fail
                                                 : Status::unknown;
  std::string line =
      format_paragraph(std::format("{}{}{}{}", head, word, why.empty() ? "" : ": ", why), style);
  if (const auto at = line.find(word, head.size()); at != std::string::npos)
    line.replace(at, word.size(), colorize(word, status, style));
  return line;
}

}  // namespace

std::string format_verdict_line(const std::string& node, Tristate ready, std::string_view summary,
                                Style style) {
  return format_answer_line(node, ready, ready == Tristate::yes ? "READY" : "NOT READY", summary, style);
}

std::string format_verdict_line(const Report& report, Style style) {
  return format_verdict_line(report.node, report.ready, report.summary, style);
}

std::string format_checks_line(const Report& report, const std::set<Check>& checks, Tristate answer,
                               Style style) {
  const auto names = checks | std::views::transform(get_name<Check>);
  Evaluation worst{answer};
  for (const Finding& finding : report.findings) {
    const bool asked = checks.contains(finding.subject.check) || is_corrupt(finding);
    if (asked && evaluate_status(finding).answer == answer)
      worst = combine_all(worst, evaluate_status(finding));
  }
  return format_answer_line(join_strings(names, ", "), answer, answer == Tristate::yes ? "PASS" : "FAIL",
                            worst.why != nullptr ? format_fault_summary(report, *worst.why) : "", style);
}

std::string check_line(Check check, Tristate answer, std::string_view why, Style style) {
  return format_answer_line(get_name(check), answer, answer == Tristate::yes ? "PASS" : "FAIL", why, style);
}

std::string format_report_table(const Report& report, const Kinds& kinds, Style style, bool all_devices) {
  std::vector<std::string> sections = {format_problem_list(report, style),
                                       format_device_table(report, all_devices)};
  for (const auto& kind : kinds) sections.push_back(kind->format_table(report.findings, report.inventory));
  sections.push_back(format_passes_without_figures(report, style) + format_note_list(report, style) +
                     format_capability_lines(report, style));
  std::erase(sections, "");
  return join_strings(sections, "\n");
}

std::string surround_with_verdict(std::string_view line, std::string_view body) {
  return std::format("{0}\n{1}\n{0}", line, body);
}

std::string format_report(const Report& report, const Kinds& kinds, Style style) {
  return surround_with_verdict(format_verdict_line(report, style), format_report_table(report, kinds, style));
}

}  // namespace dmaready
