#include "daemon/transfers/rdma/bench_table.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <set>
#include <tuple>

#include "daemon/output/columns.h"

namespace dmaready {
namespace {

// Two decimals, and more where that would leave under three digits.
std::string format_rdma_figure(double value) {
  const int decimals = value > 0 && value < 1 ? 2 - static_cast<int>(std::floor(std::log10(value))) : 2;
  return std::format("{:.{}f}", value, decimals);
}

std::string format_microseconds_cell(const std::optional<Seconds>& time) {
  return time ? format_rdma_figure(time->count() * 1e6) : "";
}

std::string format_rate_cell(const std::optional<double>& rate, double unit) {
  return rate ? format_rdma_figure(*rate / unit) : "";
}

bool is_latency(const Finding& finding) {
  const auto* const figures = finding.get_figures<RdmaDetails>();
  return figures != nullptr && figures->latency_median;
}

std::string format_gpu_cell(const Subject& subject) { return subject.gpu ? subject.gpu->to_string() : ""; }

std::string format_port_cell(const Subject& subject) {
  const NicPort port = subject.port.value_or(NicPort{});
  return port.number > 1 ? std::format("{}:{}", port.get_label(), port.number) : port.get_label();
}

Row make_measurement_cells(const Finding& finding, const RdmaDetails& figures) {
  if (is_latency(finding)) {
    return {format_microseconds_cell(figures.latency_min), format_microseconds_cell(figures.latency_median),
            format_microseconds_cell(figures.latency_mean), format_microseconds_cell(figures.latency_p99),
            format_microseconds_cell(figures.latency_max)};
  }
  return {format_rate_cell(figures.peak_bytes_per_second, kGigabyte),
          format_rate_cell(finding.get_rate(), kGigabyte),
          format_rate_cell(finding.get_rate(), kGigabyte / 8),
          format_rate_cell(figures.messages_per_second, 1e6),
          figures.spread && figures.windows >= 2U ? std::format("{:.1f}", *figures.spread * 100) : ""};
}

}  // namespace

std::string format_rdma_table(const Findings& findings) {
  std::vector<Row> rows = {{"GPU", "NIC", "MEMORY", "DIRECTION", "IN VRAM", "BYTES", "ITERATIONS"}};
  const Row headings = std::ranges::any_of(findings, is_latency)
                           ? Row{"MIN us", "MEDIAN us", "MEAN us", "P99 us", "MAX us"}
                           : Row{"PEAK GB/s", "AVERAGE GB/s", "Gb/s", "MESSAGE RATE Mpps", "SPREAD %"};
  rows.front().append_range(headings);
  const bool with_peer = std::ranges::any_of(findings, [](const Finding& one) { return !one.peer.empty(); });
  if (with_peer) rows.front().insert(rows.front().end(), {"PEER", "VERIFIED"});
  for (const Finding& finding : findings) {
    const auto* const figures = finding.get_figures<RdmaDetails>();
    if (figures == nullptr || !finding.mode || !finding.direction) continue;
    Row& row =
        rows.emplace_back(Row{format_gpu_cell(finding.subject), format_port_cell(finding.subject),
                              std::string(get_name(*finding.mode)), std::string(get_name(*finding.direction)),
                              std::string(finding.direct ? get_name(*finding.direct) : ""),
                              std::to_string(figures->message_bytes), std::to_string(figures->iterations)});
    row.append_range(make_measurement_cells(finding, *figures));
    if (with_peer) row.insert(row.end(), {finding.peer, figures->verified_bytes > 0U ? "yes" : "no"});
  }
  return rows.size() > 1 ? format_columns(rows) : "";
}

std::string format_rdma_matrix(const Findings& findings) {
  using Cells = std::map<std::pair<std::string, std::string>, std::string>;  // by GPU and NIC
  std::map<std::tuple<Mode, Direction, std::uint64_t>, std::pair<std::string, Cells>> grids;
  std::set<std::string> gpus;
  std::set<std::string> nics;
  bool any_evicted = false;
  for (const Finding& finding : findings) {
    if (!finding.subject.port) continue;
    gpus.insert(format_gpu_cell(finding.subject));
    nics.insert(format_port_cell(finding.subject));
    const auto* const figures = finding.get_figures<RdmaDetails>();
    if (figures == nullptr || !finding.mode || !finding.direction) continue;
    auto& [title, cells] = grids[{*finding.mode, *finding.direction, figures->message_bytes}];
    title = std::format("{} {}, {} bytes, {}", get_name(*finding.mode), get_name(*finding.direction),
                        figures->message_bytes, is_latency(finding) ? "median us" : "GB/s");
    std::string& cell = cells[{format_gpu_cell(finding.subject), format_port_cell(finding.subject)}];
    cell = is_latency(finding) ? format_microseconds_cell(figures->latency_median)
                               : format_rate_cell(finding.get_rate(), kGigabyte);
    if (finding.direct == Tristate::no) cell += "*";
    any_evicted |= finding.direct == Tristate::no;
  }

  std::string text;
  for (const auto& [key, grid] : grids) {
    std::vector<Row> rows = {{"GPU"}};
    rows.front().append_range(nics);
    for (const auto& gpu : gpus) {
      Row& row = rows.emplace_back(Row{gpu});
      for (const auto& nic : nics)
        row.push_back(grid.second.contains({gpu, nic}) ? grid.second.at({gpu, nic}) : "-");
    }
    text += std::format("{}{}\n{}", text.empty() ? "" : "\n", grid.first, format_columns(rows));
  }
  return any_evicted ? text + "* The buffer left VRAM.\n" : text;
}

}  // namespace dmaready
