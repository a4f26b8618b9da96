#include <algorithm>
#include <array>
#include <format>
#include <span>

#include "core/base/join.h"
#include "daemon/fleet/view/rail_map.h"
#include "daemon/fleet/view/views.h"

namespace dmaready::fleet {
namespace {

constexpr std::size_t kMaxNames = 8;
constexpr std::size_t kMaxEntries = 12;
constexpr std::size_t kMaxRows = 32;
constexpr std::size_t kMaxColumns = 16;
constexpr std::size_t kMaxNameWidth = 48;
constexpr std::size_t kMaxMosaic = 400;
constexpr std::size_t kMosaicWidth = 100;
constexpr int kScreenLines = 40;

class TerminalView {
 public:
  TerminalView(bool color, bool whole) : color_(color), whole_(whole) {}

  std::string format_text(const Fleet& fleet) const {
    const std::string verdict =
        colorize(format_headline(fleet), get_severity(get_verdict(fleet.nodes))) + '\n';
    std::string out = verdict;
    for (const Section& section : make_sections(fleet)) out += format_section(section);
    const std::vector<RailMap> maps = make_maps(fleet);
    for (const RailMap& map : maps) out += format_map(map);
    const auto is_marked = [](const Node& node) {
      using enum RailState;
      return std::ranges::any_of(std::array{slow, warn, held, untested},
                                 [&node](RailState state) { return node.has_rail(state); });
    };
    if (std::ranges::any_of(fleet.nodes, is_marked)) out += std::format("  {}\n", kMapKey);
    // By now the first line has left the screen.
    if (std::ranges::count(out, '\n') > kScreenLines) out += '\n' + verdict;
    return out;
  }

 private:
  std::string colorize(std::string_view text, Severity tone) const {
    constexpr std::array kCodes = {"32", "1;31", "33"};
    if (!color_ || tone == Severity::plain) return std::string(text);
    return std::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(tone)), text);
  }

  std::size_t limit_count(std::size_t count, std::size_t maximum) const {
    return whole_ ? count : std::min(count, maximum);
  }

  std::string format_line(const SectionLine& line) const {
    if (line.names.empty()) return line.text;
    const auto first = std::span(line.names).first(limit_count(line.names.size(), kMaxNames));
    const std::size_t rest = line.names.size() - first.size();
    return std::format("{} {}{}", line.text, join_strings(first, ", "),
                       rest > 0 ? std::format(" and {} more", rest) : "");
  }

  std::string format_section(const Section& section) const {
    std::string out = '\n' + colorize(section.title, section.tone) + '\n';
    const auto first = std::span(section.entries).first(limit_count(section.entries.size(), kMaxEntries));
    for (const SectionEntry& entry : first) {
      out += "  " + format_line(entry.head) + '\n';
      for (const SectionLine& line : entry.lines) out += "    " + format_line(line) + '\n';
    }
    if (const std::size_t rest = section.entries.size() - first.size(); rest > 0)
      out += std::format("  and {} more; --all shows them\n", rest);
    return out;
  }

  // Every node in order of name, several to a line and one mark to a rail, where a bad rack shows as a block.
  std::string format_mosaic(const RailMap& map, std::size_t columns) const {
    constexpr std::string_view kMarks = "X<!?b*.";  // by RailState
    NodeList nodes = map.rows;
    std::ranges::sort(nodes, is_name_less, &Node::name);
    const std::size_t width = get_name_width(nodes);
    const std::size_t across = std::max<std::size_t>(kMosaicWidth / (width + columns + 3), 1);
    std::string out;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      const Node& node = *nodes[index];
      out += colorize(std::format("  {:<{}} ", node.name, width),
                      node.state == NodeState::ready ? Severity::plain : get_severity(node.state));
      for (std::size_t rail = 0; rail < columns; ++rail) {
        const RailResult* result = map.get_result(node, rail);
        out += result == nullptr ? "-"
                                 : colorize(kMarks.substr(static_cast<std::size_t>(result->state), 1),
                                            map.get_cell(node, rail).tone);
      }
      if (index % across == across - 1 || index + 1 == nodes.size()) out += '\n';
    }
    return out + "  One mark for each rail: . pass, X fail, b busy, - absent or unreachable\n\n";
  }

  static std::size_t get_name_width(std::span<const Node* const> nodes) {
    std::size_t width = std::string_view("median").size();
    for (const Node* node : nodes) width = std::max(width, std::min(node->name.size(), kMaxNameWidth));
    return width;
  }

  std::string format_map(const RailMap& map) const {
    const bool fits = whole_ || map.rows.size() <= kMaxRows;
    const auto rows = std::span(map.rows).first(fits ? map.rows.size() : std::min(map.notable, kMaxRows));
    const std::size_t columns = limit_count(map.medians.size(), kMaxColumns);
    const std::size_t width = get_name_width(rows);

    std::string out = '\n' + map.title + '\n';
    if (!fits && map.rows.size() <= kMaxMosaic) out += format_mosaic(map, columns);
    const auto add_row = [&](std::string_view name, std::string_view state, Severity tone,
                             const auto& cell_at) {
      std::string row =
          std::format("  {:<{}}  {}", name, width, colorize(std::format("{:<11}", state), tone));
      for (std::size_t rail = 0; rail < columns; ++rail) {
        const MapCell cell = cell_at(rail);
        row += colorize(std::format(" {:>5}{}", cell.text, cell.mark), cell.tone);
      }
      out += row.erase(row.find_last_not_of(' ') + 1) + '\n';
    };
    add_row("NODE", "STATE", Severity::plain, [](std::size_t rail) { return MapCell{std::to_string(rail)}; });
    for (const Node* node : rows)
      add_row(node->name, describe_state(node->state), get_severity(node->state),
              [&](std::size_t rail) { return map.get_cell(*node, rail); });
    if (map.rows.size() > 1)
      add_row("median", "", Severity::plain, [&map](std::size_t rail) { return MapCell{map.medians[rail]}; });

    std::vector<std::string> hidden;
    if (map.notable > rows.size())
      hidden.push_back(std::format("{} more nodes that need a look", map.notable - rows.size()));
    if (!fits && map.rows.size() > map.notable)
      hidden.push_back(std::format("{} ready nodes with nothing to note", map.rows.size() - map.notable));
    if (columns < map.medians.size()) hidden.push_back(std::format("the rails after {}", columns - 1));
    if (!hidden.empty())
      out += std::format("  --all also gives the figures of {}\n", join_strings(hidden, ", and "));
    return out;
  }

  bool color_;
  bool whole_;
};

}  // namespace

std::string format_fleet(const Fleet& fleet, bool color, bool whole) {
  return TerminalView(color, whole).format_text(fleet);
}

}  // namespace dmaready::fleet
