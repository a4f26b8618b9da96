#include "daemon/output/problems.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/base/join.h"
#include "core/base/text.h"
#include "core/model/device_names.h"
#include "daemon/verdict/summary.h"

namespace dmaready {
namespace {

// Jobs need one RDMA mode, so the lack of another matters only where nothing else explains a GPU's no.
bool is_spare_mode(const Report& report, const Finding& finding) {
  const Subject& about = finding.subject;
  if (finding.get_status() != Status::unsupported || !finding.mode || !about.port || !about.gpu) return false;
  const auto verdict = report.gpus.find(*about.gpu);
  const auto on_this_gpu = [&](const auto& holds) {
    return std::ranges::any_of(
        report.findings, [&](const Finding& one) { return one.subject.gpu == about.gpu && holds(one); });
  };
  if (on_this_gpu(has_failed)) return true;
  if (verdict == report.gpus.end() || verdict->second.ready == Tristate::no) return false;
  // A bench of this mode alone has nothing else to show.
  return on_this_gpu([](const Finding& one) {
    return one.direct || (one.problem && one.get_status() != Status::unsupported);
  });
}

int compute_urgency(const Report& report, const Finding& finding) {
  if (report.ready != Tristate::yes && finding.get_reason() == report.reason) return 0;
  return has_failed(finding) ? 1 : finding.get_status() == Status::skipped ? 4 : finding.is_working() ? 3 : 2;
}

std::string format_heading(const Problem& problem, Style style) {
  const std::string_view label = problem.status == Status::fail          ? "Fault"
                                 : problem.status == Status::warn        ? "Warning"
                                 : problem.status == Status::skipped     ? "Not tested now"
                                 : problem.status == Status::unsupported ? "Not available"
                                                                         : "Cannot tell";
  const ReasonText& reason = describe(problem.reason);
  std::string text = format_paragraph(std::format("{}: {} [{}]", label, reason.meaning, reason.name), style);
  if (problem.status == Status::skipped) return text;
  return text.replace(0, label.size(), colorize(label, problem.status, style));
}

// What was seen, and the findings that saw just that.
struct Occurrence {
  std::string message;
  Evidence findings;
};

// Of one path's transfers the first speaks for the rest, whose measurements are in the table.
std::vector<Occurrence> group_occurrences(const Evidence& alike) {
  std::vector<Occurrence> sightings;
  std::set<Subject> told;
  for (const Finding* finding : alike) {
    std::string message = finding->get_message();
    if (finding->mode) {
      if (!told.insert(finding->subject).second) continue;
      message = std::format("{}{}{}: {}", get_name(*finding->mode), finding->direction ? " " : "",
                            finding->direction ? get_name(*finding->direction) : "", message);
    }
    auto same = std::ranges::find(sightings, message, &Occurrence::message);
    if (same == sightings.end()) same = sightings.insert(same, {message, {}});
    same->findings.push_back(finding);
  }
  return sightings;
}

std::string format_devices(const Inventory& inventory, const Evidence& findings) {
  std::set<std::string> names;
  std::set<PciAddress> gpus;
  for (const Finding* finding : findings) {
    names.insert(find_devices_at_fault(inventory, *finding));
    if (finding->subject.gpu) gpus.insert(*finding->subject.gpu);
  }
  names.erase("");
  return gpus.size() > 1 ? format_gpu_names(inventory, gpus) : join_strings(names, "; ");
}

std::string format_problem_entry(const Inventory& inventory, const Problem& problem, const Evidence& alike,
                                 Style style) {
  std::string text = format_heading(problem, style);
  std::string last_devices;
  for (const Occurrence& observed : group_occurrences(alike)) {
    const std::string devices = format_devices(inventory, observed.findings);
    if (!devices.empty() && devices != last_devices) text += format_paragraph(devices, style, 2);
    text += format_paragraph(observed.message, style, devices.empty() ? 2 : 4);
    last_devices = devices;
  }
  const std::string_view whose = problem.fault == Fault::host ? "" : ", in how dmaready is set up";
  return text + format_paragraph(std::format("Fix{}: {}", whose, problem.fix), style, 2);
}

}  // namespace

std::optional<std::string> format_informational_note(const Report& report, const Finding& finding) {
  if (finding.mode && is_spare_mode(report, finding))
    return std::format("Mode {} is not set up here. Jobs need only one RDMA mode.", get_name(*finding.mode));
  if (finding.get_reason() == report.reason) return std::nullopt;
  if (finding.get_reason() == Reason::no_storage_dir)
    return "Storage is not tested, since --storage-dir is not set.";
  if (finding.get_reason() == Reason::no_peers)
    return std::format("The fabric is not tested: {}.", finding.get_message());
  if (finding.get_reason() == Reason::acs_unreadable) return "ACS is not checked, since that needs root.";
  return std::nullopt;
}

std::string format_problem_list(const Report& report, Style style) {
  Evidence problems;
  for (const Finding& finding : report.findings) {
    if (finding.problem && !format_informational_note(report, finding)) problems.push_back(&finding);
  }
  std::ranges::stable_sort(problems, {}, [&report](const Finding* one) {
    return std::tuple(!is_corrupt(*one), compute_urgency(report, *one), !has_failed(*one));
  });
  std::vector<std::string> entries;
  while (!problems.empty()) {
    const Problem& first = *problems.front()->problem;
    const auto others = std::ranges::stable_partition(problems, [&first](const Finding* one) {
      return one->get_reason() == first.reason && one->get_status() == first.status &&
             one->problem->fix == first.fix;
    });
    entries.push_back(
        format_problem_entry(report.inventory, first, {problems.begin(), others.begin()}, style));
    problems.erase(problems.begin(), others.begin());
  }
  return join_strings(entries, "\n");
}

std::string format_note_list(const Report& report, Style style) {
  std::set<std::string> notes;
  for (const Finding& finding : report.findings) {
    if (const auto note = format_informational_note(report, finding))
      notes.insert(format_paragraph(*note, style));
  }
  return join_strings(notes, "");
}

}  // namespace dmaready
