#include "daemon/fleet/view/sections.h"

#include <algorithm>
#include <array>
#include <format>
#include <set>

#include "core/base/join.h"

namespace dmaready::fleet {
namespace {

std::string format_node_count(std::size_t nodes) {
  return std::format("{} node{}", nodes, nodes == 1 ? "" : "s");
}

std::vector<std::string> format_node_names(const NodeList& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const Node* node : nodes) names.push_back(node->name);
  return names;
}

std::string describe_rail(const Node& node, std::size_t number) {
  const Rail& rail = node.rails[number];
  return std::format("rail {} ({}{}{})", number, rail.nic.empty() ? "GPU " + rail.gpu : rail.nic,
                     rail.leaf.empty() ? "" : ", leaf ", rail.leaf);
}

// "rail 2 on 14 nodes", commonest first.
template <class Key>
std::vector<std::string> format_counts(const std::map<Key, NodeList>& groups, std::string_view prefix) {
  std::multimap<std::size_t, Key, std::greater<>> ordered;
  for (const auto& [key, nodes] : groups) ordered.emplace(nodes.size(), key);
  std::vector<std::string> words;
  words.reserve(ordered.size());
  for (const auto& [count, key] : ordered)
    words.push_back(std::format("{}{} on {}", prefix, key, format_node_count(count)));
  return words;
}

SectionEntry make_cause_entry(const Cause& cause) {
  const NodeProblem& example = *cause.example;
  const auto known = from_name<Reason>(cause.reason);
  SectionEntry entry{{std::format("{} on {}{}{}", cause.reason, format_node_count(cause.nodes.size()),
                                  known ? ": " : "", known ? describe(*known).meaning : "")}};
  entry.lines.push_back({"Nodes:", format_node_names(cause.nodes)});
  if (!cause.by_rail.empty()) entry.lines.push_back({"By rail:", format_counts(cause.by_rail, "rail ")});
  if (!cause.by_leaf.empty()) entry.lines.push_back({"By leaf:", format_counts(cause.by_leaf, "")});
  entry.lines.push_back({std::format("On {}{}{}: {}", cause.nodes.front()->name,
                                     example.device.empty() ? "" : ", ", example.device, example.message)});
  if (!example.fix.empty()) entry.lines.push_back({"Fix: " + example.fix});
  return entry;
}

Section make_cause_section(const Fleet& fleet, std::optional<NodeState> state, std::string title) {
  Section section{std::move(title), state ? get_severity(*state) : Severity::doubtful};
  for (const Cause& cause : fleet.causes) {
    if (cause.state == state) section.entries.push_back(make_cause_entry(cause));
  }
  return section;
}

Section make_outlier_section(const Fleet& fleet) {
  Section section{"Slower than like hardware", Severity::doubtful};
  std::map<const Node*, std::size_t> entry_of;
  for (const Outlier& outlier : fleet.outliers) {
    const auto [place, is_worst] = entry_of.try_emplace(outlier.node, section.entries.size());
    const std::string where = outlier.rail ? describe_rail(*outlier.node, *outlier.rail) : "storage";
    const std::string rate = format_rate(outlier.figure->gigabytes_per_second);
    if (is_worst) {
      section.entries.push_back({{std::format(
          "{} {}: {} is {} GB/s, {:.0f}% under the median of {}", outlier.node->name, where,
          outlier.figure->series, rate, 100 * (1 - outlier.compute_share()), format_rate(outlier.median))}});
      continue;
    }
    auto& lines = section.entries[place->second].lines;
    if (lines.empty()) lines.push_back({"Also:"});
    lines.back().names.push_back(std::format("{} {} {}",
                                             outlier.rail ? std::format("rail {}", *outlier.rail) : where,
                                             outlier.figure->series, rate));
  }
  return section;
}

// Where there is only one kind, naming it tells nothing.
bool has_mixed_hardware(const Fleet& fleet) {
  std::set<std::string_view> kinds;
  for (const Node& node : fleet.nodes) kinds.insert(node.hardware);
  kinds.erase("");
  return kinds.size() > 1;
}

Section make_minority_section(const Fleet& fleet) {
  Section section{"Unlike the others", Severity::doubtful};
  const bool mixed = has_mixed_hardware(fleet);
  for (const Minority& one : fleet.minorities) {
    section.entries.push_back({{std::format("{}: {} on {}, but {} on {}{}", one.fact, one.value,
                                            format_node_count(one.nodes.size()), one.usual, one.usual_count,
                                            mixed ? " with " + one.hardware : "")},
                               {{"Nodes:", format_node_names(one.nodes)}}});
  }
  return section;
}

std::string describe_series_change(const SeriesChange& change) {
  const auto side = [](std::optional<double> rate) { return rate ? format_rate(*rate) : "none"; };
  return std::format("{}: {} -> {} GB/s{}", change.series, side(change.before), side(change.after),
                     change.before && change.after
                         ? std::format(" ({:+.1f}%)", 100 * (*change.after / *change.before - 1))
                         : "");
}

SectionEntry make_cohort_entry(const Cohort& cohort, bool mixed) {
  std::vector<std::string> changes;
  changes.reserve(cohort.changes.size());
  for (const PropertyChange& change : cohort.changes)
    changes.push_back(std::format("{} {} -> {}", change.fact, change.before, change.after));
  if (changes.empty()) changes.emplace_back("No change of version, MTU or count");
  SectionEntry entry{
      {std::format("{} on {}{}", join_strings(changes, "; "), format_node_count(cohort.nodes.size()),
                   mixed ? " with " + cohort.hardware : "")}};
  for (const SeriesChange& change : cohort.series) entry.lines.push_back({describe_series_change(change)});
  if (cohort.series.empty()) entry.lines.push_back({"No rail has a figure both times."});
  entry.lines.push_back({"Nodes:", format_node_names(cohort.nodes)});
  return entry;
}

Section make_comparison_section(const Fleet& fleet, const Comparison& comparison) {
  Section section{"Since " + comparison.saved_at};
  auto& entries = section.entries;
  for (const StateChange& change : comparison.states) {
    entries.push_back({{std::format("{} -> {} on {}:", describe_state(change.before),
                                    describe_state(change.after), format_node_count(change.nodes.size())),
                        format_node_names(change.nodes)}});
  }
  if (!comparison.added.empty()) entries.push_back({{"New:", format_node_names(comparison.added)}});
  if (!comparison.removed.empty()) entries.push_back({{"No longer listed:", comparison.removed}});
  const bool mixed = has_mixed_hardware(fleet);
  for (const Cohort& cohort : comparison.cohorts) entries.push_back(make_cohort_entry(cohort, mixed));
  for (const RailLoss& loss : comparison.losses) {
    entries.push_back(
        {{std::format("{} {} lost more than the others: {}", loss.node->name,
                      describe_rail(*loss.node, loss.rail), describe_series_change(loss.change))}});
  }
  return section;
}

}  // namespace

std::string format_rate(double gigabytes_per_second) {
  return gigabytes_per_second < 1 ? std::format("{:.2g}", gigabytes_per_second)
                                  : std::format("{:.1f}", gigabytes_per_second);
}

Severity get_severity(Tristate verdict) {
  return verdict == Tristate::yes  ? Severity::good
         : verdict == Tristate::no ? Severity::bad
                                   : Severity::doubtful;
}

Severity get_severity(NodeState state) {
  constexpr std::array kSeverities = {Severity::bad, Severity::doubtful, Severity::doubtful, Severity::plain,
                                      Severity::good};
  return kSeverities.at(static_cast<std::size_t>(state));
}

std::string_view describe_state(NodeState state) {
  return state == NodeState::not_ready ? "not ready" : get_name(state);
}

std::string format_headline(const Fleet& fleet) {
  const Tristate verdict = get_verdict(fleet.nodes);
  const char* const word = fleet.swept ? (verdict == Tristate::yes ? "SIGNED OFF" : "NOT SIGNED OFF")
                           : verdict == Tristate::yes ? "READY"
                           : verdict == Tristate::no  ? "NOT READY"
                                                      : "CANNOT TELL";
  std::vector<std::string> counts;
  for (const NodeState state : get_enum_values<NodeState>()) {
    const auto count = std::ranges::count(fleet.nodes, state, &Node::state);
    if (count > 0) counts.push_back(std::format("{} {}", count, describe_state(state)));
  }
  const auto held = std::ranges::count_if(fleet.nodes, [](const Node& node) {
    return node.state == NodeState::ready && node.has_rail(RailState::held);
  });
  std::set<const Node*> slow;
  for (const Outlier& outlier : fleet.outliers) slow.insert(outlier.node);
  return std::format("{}: of {}, {}{}.{}", word, format_node_count(fleet.nodes.size()),
                     join_strings(counts, ", "), held > 0 ? std::format(" ({} with jobs)", held) : "",
                     slow.empty() ? ""
                                  : std::format(" {} {} slower than like hardware.", slow.size(),
                                                slow.size() == 1 ? "is" : "are"));
}

std::vector<Section> make_sections(const Fleet& fleet) {
  std::vector<Section> sections = {make_cause_section(fleet, NodeState::not_ready, "Not ready"),
                                   make_cause_section(fleet, NodeState::unreachable, "Unreachable"),
                                   make_cause_section(fleet, NodeState::untested, "Untested"),
                                   make_cause_section(fleet, NodeState::busy, "Busy, so not tested")};
  if (fleet.comparison) sections.push_back(make_comparison_section(fleet, *fleet.comparison));
  sections.push_back(make_outlier_section(fleet));
  sections.push_back(make_minority_section(fleet));
  sections.push_back(make_cause_section(fleet, std::nullopt, "Warnings"));
  std::erase_if(sections, [](const Section& section) { return section.entries.empty(); });
  return sections;
}

}  // namespace dmaready::fleet
