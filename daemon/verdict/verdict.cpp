#include "daemon/verdict/verdict.h"

#include <algorithm>
#include <format>

#include "core/base/text.h"
#include "daemon/verdict/aggregate.h"
#include "daemon/verdict/causes.h"

namespace dmaready {
namespace {

Report make_base_report(const Settings& settings, const HostScan& scan) {
  Report report;
  report.node = settings.node_name.empty() ? scan.hostname : settings.node_name;
  report.boot_id = scan.boot_id;
  report.required = settings.required;
  report.kernel = scan.kernel;
  report.inventory = scan.inventory;
  report.pairs = scan.pairs;
  report.counters = scan.counters;
  report.findings = scan.findings;
  return report;
}

// All that can be said when the host cannot be read. Corruption needs no reading.
Report make_report_without_scan(const VerdictInput& situation, const Problem& why) {
  Report report = make_base_report(situation.settings, situation.scan);
  report.kernel = {.release = report.kernel.release};
  report.findings = situation.state.corruption.list_active(situation.scan, situation.tasks);
  for (const Check check : get_all_checks()) report.findings.emplace_back(Subject{check}, why);
  return report;
}

void add_task_facts(Report& report, const VerdictInput& situation) {
  for (const Task& task : situation.tasks) {
    if (task.pair && task.pair->expected_bytes_per_second && !task.meets_peer)
      report.expected_rates[task.subject] = *task.pair->expected_bytes_per_second;
    const auto delay = situation.activity.delays.find(task.subject);
    if (delay != situation.activity.delays.end() && delay->second.own_fault)
      report.own_fault = {task.subject, *delay->second.own_fault};

    const Record* record = situation.state.find(task);
    if (record == nullptr || !record->result) continue;
    for (const LoadedLibrary& library : record->result->measured.libraries) {
      if (!std::ranges::contains(report.libraries, library)) report.libraries.push_back(library);
    }
  }
}

// One that decided an answer; a mode that cannot be tried beside one that works is no such fault.
void add_own_fault(Report& report, const Kinds& kinds) {
  for (const Finding& finding : report.findings) {
    if (report.own_fault || !is_own_fault(finding) || finding.get_status() == Status::skipped) continue;
    const bool blinds = finding.get_reason() == Reason::topology_unreadable;
    const bool blocks =
        finding.measured_at &&
        report.get_capability(get_kind(kinds, finding.subject.check).get_info().capabilities.front()) !=
            Tristate::yes;
    if (blinds || blocks) report.own_fault = finding;
  }
}

}  // namespace

Report evaluate(const VerdictInput& situation) {
  Report report;
  if (situation.now.uptime >= situation.activity.scan_overdue_at) {
    report = make_report_without_scan(
        situation, {Status::unknown, Reason::stale, "the latest pass over the host's files has not ended"});
  } else if (!situation.activity.scanned_at) {
    report = make_report_without_scan(situation, {Status::unknown, Reason::not_tested_yet,
                                                  "the first pass over the host's files is under way"});
  } else {
    report = make_base_report(situation.settings, situation.scan);
    for (const auto& kind : situation.kinds) {
      for (Finding& finding : collect_current_findings(situation, *kind)) {
        add_likely_cause(finding, *kind, situation.scan);
        report.findings.push_back(std::move(finding));
      }
    }
  }
  add_task_facts(report, situation);
  add_verdicts(report, situation.kinds, situation.scan);
  add_own_fault(report, situation.kinds);
  report.counts = situation.activity.counts;
  report.scanned_at = situation.activity.scanned_at;
  if (situation.state.is_paused(situation.now)) report.paused_until = situation.state.paused_until;
  return report;
}

Report evaluate_transfers(const Settings& settings, const Kinds& kinds, const HostScan& scan,
                          Findings transfers, Timestamp now) {
  Report report = make_base_report(settings, scan);
  for (Finding& transfer : transfers) {
    add_likely_cause(transfer, get_kind(kinds, transfer.subject.check), scan);
    report.findings.push_back(transfer);
  }
  // A few chosen transfers cannot outvote what is wrong with the rest of the node.
  for (const auto& kind : kinds)
    report.findings.append_range(find_failed_preconditions(scan, kind->get_info()));
  add_verdicts(report, kinds, scan);
  report.findings = std::move(transfers);
  report.scanned_at = now;
  return report;
}

Properties get_facts(const Report& report, const std::vector<Task>& tasks, const NodeMemory& memory) {
  Properties facts = {{"ready", std::string(get_name(report.ready))},
                      {"boot", report.boot_id},
                      {"kernel", report.kernel.release}};
  for (const auto& [capability, answer] : report.capabilities)
    facts.emplace(get_name(capability), get_name(answer));
  const auto add = [&facts](const std::string& name, const auto& device) {
    for (const Properties* own : {&device.versions, &device.conditions}) {
      for (const auto& [what, value] : *own) facts[std::format("{} {}", name, what)] = value;
    }
  };
  for (const Task& task : tasks) {
    for (const Gpu& gpu : task.gpus) add(gpu.pci.address.to_string(), gpu);
    if (task.nic) add(task.nic->name, *task.nic);
    for (const char* name : {"dmaready", "settings"}) facts[name] = task.conditions.at(name);
  }
  // A rail whose GPU has gone has no task, and is still there.
  for (const RailMemory& rail : memory.rails) {
    if (const Nic* nic = report.inventory.find_nic(rail.port.name)) add(nic->name, *nic);
  }
  for (const LoadedLibrary& library : report.libraries)
    facts[library.name] = trim(library.version + " " + library.path);
  for (const Finding& finding : report.findings) {
    if (!has_failed(finding) && finding.get_status() != Status::warn) continue;
    const Subject& about = finding.subject;
    const std::string device = about.gpu ? about.gpu->to_string() : about.port ? about.port->get_label() : "";
    facts[std::string(trim(std::format("{} {}", device, get_name(*finding.get_reason()))))] =
        get_name(finding.get_status());
  }
  return facts;
}

}  // namespace dmaready
