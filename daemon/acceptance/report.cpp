#include "daemon/acceptance/report.h"

#include <algorithm>
#include <format>

#include "core/base/join.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "daemon/acceptance/suggested_floors.h"
#include "daemon/output/columns.h"
#include "daemon/output/documents.h"
#include "daemon/output/table.h"

namespace dmaready {
namespace {

Row make_path_cells(const ComparedPath& path) {
  const Subject& subject = path.subject;
  return {std::string(get_name(subject.check)), subject.gpu ? subject.gpu->to_string() : "",
          subject.port ? subject.port->get_label() : subject.volume,
          std::string(path.mode ? get_name(*path.mode) : ""),
          std::string(path.direction ? get_name(*path.direction) : "")};
}

std::string format_path_name(const ComparedPath& path) {
  Row cells = make_path_cells(path);
  std::erase(cells, "");
  return sanitize_text(join_strings(cells, " "));
}

std::string format_figure_cell(const ToolReadings& readings) {
  if (const auto rate = readings.get_median()) return std::format("{:.3f}", *rate / kGigabyte);
  return readings.was_attempted() ? "failed" : "-";
}

std::string format_comparison_table(const AcceptanceReport& report) {
  std::vector<Row> rows = {
      {"CHECK", "GPU", "WITH", "MODE", "DIRECTION", "DMAREADY GB/s", "REFERENCE GB/s", "RATIO", "RESULT"}};
  for (const Comparison& one : report.comparisons) {
    if (!one.ours.was_attempted()) continue;
    Row& row = rows.emplace_back(make_path_cells(one.path));
    row.insert(row.end(), {format_figure_cell(one.ours), format_figure_cell(one.theirs),
                           one.get_ratio() ? std::format("{:.2f}", *one.get_ratio()) : "-",
                           std::string(get_name(one.evaluate(report.tolerance)))});
  }
  return format_columns(rows);
}

std::string format_report_section(std::string_view heading, const std::string& body) {
  return body.empty() ? "" : std::format("\n== {} ==\n{}", heading, body);
}

// Statements in the order first made, each with the paths that it is true of.
class Remarks {
 public:
  void add(std::string_view tool, std::string_view verb, const std::string& detail,
           const ComparedPath& path) {
    if (detail.empty()) return;
    const std::string remark = sanitize_text(std::format("{} {}: {}", tool, verb, detail));
    auto known = std::ranges::find(remarks_, remark, &Remark::first);
    if (known == remarks_.end()) known = remarks_.emplace(known, remark, "");
    known->second += std::format("    {}\n", format_path_name(path));
  }

  std::string format_text() const {
    std::string lines;
    for (const auto& [remark, paths] : remarks_) lines += std::format("{}\n{}", remark, paths);
    return lines;
  }

 private:
  using Remark = std::pair<std::string, std::string>;
  std::vector<Remark> remarks_;
};

std::string collect_remarks(const AcceptanceReport& report) {
  Remarks disagreements;
  Remarks failures;
  Remarks gaps;
  for (const Comparison& one : report.comparisons) {
    const Agreement agreement = one.evaluate(report.tolerance);
    if (agreement == Agreement::apart) {
      disagreements.add(
          one.tool, "and dmaready are apart",
          std::format("{} and {} GB/s", format_figure_cell(one.theirs), format_figure_cell(one.ours)),
          one.path);
    }
    Remarks& failed = is_disagreement(agreement) ? disagreements : failures;
    failed.add("dmaready", "failed", one.ours.failure, one.path);
    failed.add(one.tool, "failed", one.theirs.failure, one.path);
    gaps.add(one.ours.was_attempted() ? "dmaready" : "neither tool",
             one.ours.was_attempted() ? "stopped early" : "ran", one.ours.not_run, one.path);
    gaps.add(one.tool, one.theirs.was_attempted() ? "stopped early" : "did not run", one.theirs.not_run,
             one.path);
  }
  return format_report_section("Disagreements", disagreements.format_text()) +
         format_report_section("Other failures", failures.format_text()) +
         format_report_section("Not run", gaps.format_text());
}

std::ptrdiff_t count_evaluated(const AcceptanceReport& report, Agreement requested) {
  return std::ranges::count(report.comparisons, requested,
                            [&](const Comparison& one) { return one.evaluate(report.tolerance); });
}

std::string format_closing_line(const AcceptanceReport& report) {
  std::vector<std::string> counts;
  for (const Agreement agreement : get_enum_values<Agreement>()) {
    if (const auto count = count_evaluated(report, agreement); count > 0)
      counts.push_back(std::format("{} {}", count, get_name(agreement)));
  }
  const Tristate accepted = report.get_verdict();
  const char* const verdict = accepted == Tristate::yes  ? "NO DISAGREEMENT"
                              : accepted == Tristate::no ? "THE TOOLS DISAGREE"
                                                         : "NO FIGURES COMPARED";
  return std::format("\n{}: {} (tolerance {:g}%)\n", verdict, join_strings(counts, ", "), report.tolerance);
}

Json serialize_readings(const ToolReadings& readings) {
  Json out = Json::object();
  if (const auto rate = readings.get_median()) out["gigabytes_per_second"] = *rate / kGigabyte;
  for (const double rate : readings.bytes_per_second) out["rounds"].push_back(rate / kGigabyte);
  if (!readings.failure.empty()) out["failure"] = readings.failure;
  if (!readings.not_run.empty()) out["not_run"] = readings.not_run;
  return out;
}

}  // namespace

Tristate AcceptanceReport::get_verdict() const {
  if (std::ranges::any_of(comparisons,
                          [this](auto& one) { return is_disagreement(one.evaluate(tolerance)); }))
    return Tristate::no;
  return count_evaluated(*this, Agreement::agree) > 0 ? Tristate::yes : Tristate::unknown;
}

std::string format_acceptance(const AcceptanceReport& report, const Kinds& kinds) {
  std::string text =
      std::format("dmaready {} acceptance run on {} at {}\n", kVersion, sanitize_text(report.check.node),
                  format_time(report.check.scanned_at.value_or(Timestamp())));
  for (const auto& [name, version] : report.tools)
    text += std::format("{}: {}\n", name, sanitize_text(version));
  return text + format_report_section("Check", format_report(report.check, kinds, {})) +
         format_report_section("Beside perftest and fio", format_comparison_table(report)) +
         collect_remarks(report) + format_report_section("Suggested floors", suggest_floors(report.check)) +
         format_closing_line(report);
}

std::string serialize_acceptance(const AcceptanceReport& report) {
  Json comparisons = Json::array();
  for (const Comparison& one : report.comparisons) {
    Json& out = comparisons.emplace_back(one.path.subject);
    JsonWriter{out}("mode", one.path.mode);
    JsonWriter{out}("direction", one.path.direction);
    out["result"] = one.evaluate(report.tolerance);
    out["dmaready"] = serialize_readings(one.ours);
    out["peer"] = serialize_readings(one.theirs);
    out["peer"]["name"] = one.tool;
    if (one.get_ratio()) out["ratio"] = *one.get_ratio();
  }
  const Json document = {{"schema", 1},
                         {"version", kVersion},
                         {"accepted", report.get_verdict()},
                         {"tolerance_percent", report.tolerance},
                         {"peers", report.tools},
                         {"comparisons", comparisons},
                         {"suggested_floors", suggest_floors(report.check)},
                         {"check", parse_json(serialize_report(report.check))}};
  return to_text(document, 2) + '\n';
}

}  // namespace dmaready
