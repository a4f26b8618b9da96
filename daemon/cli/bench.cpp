#include <algorithm>
#include <format>
#include <print>
#include <ranges>

#include "daemon/cli/command.h"
#include "daemon/output/documents.h"
#include "daemon/output/problems.h"
#include "daemon/run/once.h"
#include "daemon/transfers/fabric/kind.h"
#include "daemon/verdict/verdict.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

struct BenchFlags {
  bool json = false;
  bool force = false;
};

// An absent mode is no failure, so long as something was measured on those devices.
Tristate evaluate_task(const Findings& findings) {
  const bool measured =
      std::ranges::any_of(findings, [](const Finding& one) { return one.measurement.has_value(); });
  Evaluation judged{Tristate::yes};
  for (const Finding& finding : findings) {
    if (!measured || finding.get_status() != Status::unsupported)
      judged = combine_all(judged, evaluate_status(finding));
  }
  return judged.answer;
}

Result<std::vector<Findings>> run_on_this_node(const Bench& bench, const BenchContext& context) {
  const auto& [settings, kinds, scan, force, rail_id] = context;
  auto tasks = bench.plan(HostRoot(settings.host_root), scan);
  DMAREADY_TRY(tasks);
  for (Task& task : *tasks)
    task.claim.memory_bytes = get_kind(kinds, task.subject.check).get_worker_memory(task);
  Runner runner(settings, kinds);
  const auto rounds =
      run_tasks(runner, *tasks, settings, {.force = force, .repeat = false}, scan.memory_allowance);
  std::vector<Findings> findings;
  findings.reserve(tasks->size());
  for (const auto& [task, round] : std::views::zip(*tasks, rounds))
    findings.push_back(make_findings(kinds, task, round.outcome));
  return findings;
}

int run_bench(const Bench& bench, const BenchFlags& flags, Settings settings, const Kinds& kinds) {
  settings.scan.read_kallsyms = bench.needs_kernel_facts();
  const HostScan scan = scan_once(settings, get_all_checks());
  const BenchContext context{settings, kinds, scan, flags.force, [&kinds](const NicPort& port) {
                               return get_fabric_settings(kinds).rail_ids.get_for_port(port);
                             }};
  auto runs = bench.run_with_other_end(context);
  if (!runs) runs = run_on_this_node(bench, context);
  if (!*runs) return report_error(kExitUsage, runs->error().message);

  Findings transfers;
  Evaluation judged{Tristate::yes};
  for (const Findings& own : **runs) {
    judged = combine_all(judged, {evaluate_task(own)});
    transfers.append_range(own);
  }

  const Report report =
      evaluate_transfers(settings, kinds, scan, std::move(transfers), ClockReading::now().time);
  if (flags.json) {
    std::print("{}", serialize_report(report, 2));
  } else {
    const std::string figures = bench.format_table(report.findings);
    const std::string problems =
        format_problem_list(report, detect_output_style()) + format_note_list(report, detect_output_style());
    std::print("{}{}{}", figures, figures.empty() || problems.empty() ? "" : "\n", problems);
  }
  return get_exit_status(judged.answer);
}

}  // namespace

Command make_bench_command(const Kinds& kinds, const TestKind& kind) {
  const std::shared_ptr<Bench> bench = kind.make_bench();
  const auto flags = std::make_shared<BenchFlags>();
  Options options = bench->get_options();
  options.push_back(make_json_option(flags->json));
  options.push_back(make_force_option(flags->force));
  return {
      std::format("bench {}", get_name(kind.get_info().check)),
      bench->get_help(),
      {SettingGroup::host, SettingGroup::logging},
      std::move(options),
      [bench, flags, kinds](const Settings& settings) { return run_bench(*bench, *flags, settings, kinds); }};
}

}  // namespace dmaready
