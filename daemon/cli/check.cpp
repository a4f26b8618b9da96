#include <algorithm>
#include <format>
#include <print>

#include "core/base/join.h"
#include "daemon/cli/command.h"
#include "daemon/output/documents.h"
#include "daemon/output/table.h"
#include "daemon/plan/evaluation.h"
#include "daemon/run/once.h"
#include "daemon/verdict/chosen_gpus.h"

namespace dmaready {
namespace {

struct CheckRequest {
  std::optional<std::vector<Check>> only;
  std::vector<std::string> gpus;
  bool json = false;
  bool force = false;
};

// A check that has a capability answers with it, so that an absent mode does not fail `--only rdma`.
Tristate evaluate_check(Check check, const Report& report, const Kinds& kinds) {
  if (check == Check::kernel) return report.get_capability(Capability::kernel_dmabuf);
  for (const auto& kind : kinds) {
    if (kind->get_info().check == check) return report.get_capability(kind->get_info().capabilities.front());
  }
  Evaluation judged{Tristate::yes};
  for (const Finding& finding : report.findings) {
    if (finding.subject.check == check) judged = combine_all(judged, evaluate_status(finding));
  }
  return judged.answer;
}

std::string format_checks(const Report& report, const std::set<Check>& checks, Tristate answer,
                          const Kinds& kinds) {
  const Style style = detect_output_style();
  const std::string line = format_checks_line(report, checks, answer, style);
  // Stored corruption is no answer to what was asked, but "PASS" must not be the first word on such a node.
  const bool hides_corruption = answer != Tristate::no && std::ranges::any_of(report.findings, is_corrupt);
  return (hides_corruption ? format_verdict_line(report, style) : "") +
         surround_with_verdict(line, format_report_table(report, kinds, style));
}

int check(const CheckRequest& request, const Settings& settings, const Kinds& kinds) {
  if (request.only && request.only->empty())
    return report_error(kExitUsage, "--only: at least one check is needed");
  const std::set<Check> checks =
      request.only ? std::set(request.only->begin(), request.only->end()) : get_all_checks();
  Runner runner(settings, kinds);
  const auto checked = check_once(runner, settings, kinds, checks, request.force, request.gpus);
  if (!checked) return report_error(kExitUsage, "--gpu: " + checked.error().message);
  const Report& report = *checked;

  Evaluation judged{request.only ? Tristate::yes : report.ready};
  if (request.only) {
    for (const Check one : checks) judged = combine_all(judged, {evaluate_check(one, report, kinds)});
  }
  std::print("{}", request.json   ? serialize_report(report, 2)
                   : request.only ? format_checks(report, checks, judged.answer, kinds)
                                  : format_report(report, kinds, detect_output_style()));
  return get_exit_status(judged.answer);
}

}  // namespace

Command make_check_command(const Kinds& kinds) {
  const auto request = std::make_shared<CheckRequest>();
  return {
      "check",
      "Test the node once, with no daemon. Exits 0 if it is ready, 1 if not, 2 if it cannot tell",
      {SettingGroup::host, SettingGroup::logging},
      {{"only", "CHECK,...", "", std::format("Run only these: {}", join_strings(get_names(Check{}), ", ")),
        store(request->only, make_list_parser(parse_name<Check>))},
       make_gpu_list_option(request->gpus, "Test only these GPUs"),
       make_json_option(request->json),
       make_force_option(request->force)},
      [request, kinds](const Settings& settings) { return check(*request, settings, kinds); }};
}

}  // namespace dmaready
