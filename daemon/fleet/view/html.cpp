#include <algorithm>
#include <format>
#include <span>

#include "core/base/join.h"
#include "core/base/version.h"
#include "daemon/fleet/view/rail_map.h"
#include "daemon/fleet/view/views.h"

namespace dmaready::fleet {
namespace {

constexpr std::size_t kMaxUnfoldedNames = 24;
constexpr std::size_t kMaxUnfoldedEntries = 20;

constexpr std::string_view kHtmlHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; --ink: #1c2128; --faint: #57606a; --paper: #f5f6f8; --card: #fff; --rule: #dde1e6;
  --good: #166c2f; --bad: #b81f28; --doubtful: #7a5200;
  --good-wash: #e0f5e5; --bad-wash: #ffe0de; --doubtful-wash: #fff0bf; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e9ef; --faint: #a3adb8; --paper: #0f1318; --card: #191f27; --rule: #333c47;
    --good: #56d26b; --bad: #ff8f88; --doubtful: #e3b341;
    --good-wash: #14301f; --bad-wash: #4a1d20; --doubtful-wash: #3d3010; }
}
body { margin: 0 auto; max-width: 72rem; padding: 1rem; font: 15px/1.45 system-ui, sans-serif; color: var(--ink);
  background: var(--paper); }
header, section { margin-bottom: 1rem; padding: 1rem 1.25rem; border: 1px solid var(--rule); border-radius: 8px;
  border-left: 6px solid var(--tone, var(--rule)); background: var(--card); overflow-x: auto; }
h1, h2, h3, p, details { margin: .2rem 0; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; color: var(--tone); }
h2 { font-size: 1.1rem; color: var(--tone); }
h3 { font-size: 1rem; font-weight: 600; }
article { margin-top: .5rem; padding-top: .4rem; border-top: 1px solid var(--rule); }
summary { cursor: pointer; }
small { color: var(--faint); }
table { border-spacing: 2px; font-size: .85rem; font-variant-numeric: tabular-nums; }
th, td { padding: .1rem .6rem; border-radius: 3px; text-align: center; white-space: nowrap; }
th:first-child { max-width: 24rem; overflow: hidden; text-align: left; text-overflow: ellipsis; }
tbody th { font-weight: normal; }
td[class] { color: var(--tone); background: var(--wash); }
td.bad { font-weight: 600; }
.good { --tone: var(--good); --wash: var(--good-wash); }
.bad { --tone: var(--bad); --wash: var(--bad-wash); }
.doubtful { --tone: var(--doubtful); --wash: var(--doubtful-wash); }
.plain { --tone: var(--faint); --wash: var(--paper); }
</style>
)";

// Safe as an element's text, and inside double quotes.
std::string escape_html(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (letter == '<' || letter == '>' || letter == '&' || letter == '"') {
      out += std::format("&#{};", static_cast<int>(letter));
    } else {
      out += letter;
    }
  }
  return out;
}

std::string format_line_html(const SectionLine& line, std::string_view tag) {
  const auto first = std::span(line.names).first(std::min(line.names.size(), kMaxUnfoldedNames));
  const auto rest = std::span(line.names).subspan(first.size());
  std::string out = std::format(
      "<{0}>{1}</{0}>", tag,
      escape_html(std::format("{}{}{}", line.text, first.empty() ? "" : " ", join_strings(first, ", "))));
  if (!rest.empty()) {
    out += std::format("<details><summary>and {} more</summary>{}</details>", rest.size(),
                       escape_html(join_strings(rest, ", ")));
  }
  return out;
}

void add_section(std::string& out, const Section& section) {
  out +=
      std::format("<section class=\"{}\"><h2>{}</h2>\n", get_name(section.tone), escape_html(section.title));
  const std::size_t count = section.entries.size();
  for (std::size_t index = 0; index < count; ++index) {
    if (index == kMaxUnfoldedEntries)
      out += std::format("<details><summary>and {} more</summary>\n", count - index);
    out += "<article>" + format_line_html(section.entries[index].head, "h3");
    for (const SectionLine& line : section.entries[index].lines) out += format_line_html(line, "p");
    out += "</article>\n";
  }
  out += count > kMaxUnfoldedEntries ? "</details></section>\n" : "</section>\n";
}

// The devices of a cell, and its problems.
std::string format_cell_title(const Node& node, std::size_t number) {
  const Rail& rail = node.rails[number];
  std::string title =
      std::format("{} {}{}{}", rail.gpu, rail.nic, rail.leaf.empty() ? "" : ", leaf ", rail.leaf);
  for (const NodeProblem& problem : node.problems) {
    if (problem.rail == number) title += std::format("\n{}: {}", problem.reason, problem.message);
  }
  return title;
}

void add_row(std::string& out, const RailMap& map, const Node& node) {
  out += std::format(R"(<tr><th title="{}">{}<td class="{}">{})", escape_html(node.address),
                     escape_html(node.name), get_name(get_severity(node.state)), describe_state(node.state));
  for (std::size_t rail = 0; rail < node.rails.size(); ++rail) {
    const MapCell cell = map.get_cell(node, rail);
    out += std::format(R"(<td class="{}" title="{}">{})", get_name(cell.tone),
                       escape_html(format_cell_title(node, rail)), escape_html(cell.text + cell.mark));
  }
  out += '\n';
}

void add_map(std::string& out, const RailMap& map) {
  out += std::format("<section><h2>{}</h2><p><small>{}</small></p>\n<table><thead><tr><th>Node<th>State",
                     map.title, escape_html(kMapKey));
  for (std::size_t rail = 0; rail < map.medians.size(); ++rail) out += std::format("<th>Rail {}", rail);
  out += std::format("\n<tr><th>Median<td><td>{}\n<tbody>\n", join_strings(map.medians, "<td>"));
  for (const Node* node : map.rows) add_row(out, map, *node);
  out += "</table></section>\n";
}

}  // namespace

std::string format_fleet_html(const Fleet& fleet) {
  std::string out(kHtmlHead);
  out += std::format(
      "<title>dmaready fleet: {0}</title>\n<header class=\"{1}\"><h1>{0}</h1>"
      "<p><small>{2} at {3} by dmaready {4}</small></p></header>\n",
      format_headline(fleet), get_name(get_severity(get_verdict(fleet.nodes))),
      fleet.swept ? "Swept" : "Read", format_time(fleet.read_at), kVersion);
  for (const Section& section : make_sections(fleet)) add_section(out, section);
  for (const RailMap& map : make_maps(fleet)) add_map(out, map);
  return out;
}

}  // namespace dmaready::fleet
