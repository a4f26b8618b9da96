#include "daemon/fleet/document.h"

#include <algorithm>
#include <cmath>

#include "core/base/json.h"
#include "daemon/fleet/read/json_walk.h"

namespace dmaready::fleet {
namespace {

constexpr int kFleetSchema = 1;

// To the megabyte a second, or the kilobyte for a slow link.
double round_rate(double rate) {
  const double scale = rate < 1 ? 1e6 : 1e3;
  return std::round(rate * scale) / scale;
}

Json serialize_names(const NodeList& nodes) {
  Json out = Json::array();
  for (const Node* node : nodes) out.push_back(node->name);
  return out;
}

template <class T>
Json serialize_list(const std::vector<T>& items, Json (*convert)(const T&)) {
  Json out = Json::array();
  for (const T& item : items) out.push_back(convert(item));
  return out;
}

void put_text(Json& out, const char* key, const std::string& text) {
  if (!text.empty()) out[key] = text;
}

Json serialize_figures(const std::vector<BandwidthSample>& figures) {
  Json out = Json::object();
  for (const BandwidthSample& figure : figures) out[figure.series] = round_rate(figure.gigabytes_per_second);
  return out;
}

Json serialize_result(const RailResult& result) {
  Json out;
  out["state"] = result.state;
  out["figures"] = serialize_figures(result.figures);
  if (!result.figures.empty()) out["gigabytes_per_second"] = round_rate(result.gigabytes_per_second);
  return out;
}

Json serialize_rail(const Rail& rail) {
  Json out;
  put_text(out, "gpu", rail.gpu);
  put_text(out, "nic", rail.nic);
  put_text(out, "leaf", rail.leaf);
  if (rail.port != 0) out["port"] = rail.port;
  out["loopback"] = serialize_result(rail.loopback);
  if (rail.fabric) out["fabric"] = serialize_result(*rail.fabric);
  return out;
}

Json serialize_problem(const NodeProblem& problem) {
  Json out = {{"reason", problem.reason}, {"status", problem.status}, {"decisive", problem.decisive}};
  JsonWriter{out}("rail", problem.rail);
  put_text(out, "device", problem.device);
  put_text(out, "leaf", problem.leaf);
  put_text(out, "message", problem.message);
  put_text(out, "fix", problem.fix);
  return out;
}

Json serialize_node(const Node& node) {
  Json out = {{"name", node.name}, {"address", node.address}, {"state", node.state}};
  put_text(out, "hardware", node.hardware);
  out["facts"] = node.facts;
  out["rails"] = serialize_list(node.rails, serialize_rail);
  out["storage"] = serialize_figures(node.storage);
  out["problems"] = serialize_list(node.problems, serialize_problem);
  return out;
}

Json serialize_cause(const Cause& cause) {
  Json out = {{"state", cause.state ? get_name(*cause.state) : "warning"},
              {"reason", cause.reason},
              {"nodes", serialize_names(cause.nodes)},
              {"by_rail", Json::object()},
              {"by_leaf", Json::object()}};
  for (const auto& [rail, nodes] : cause.by_rail)
    out["by_rail"][std::to_string(rail)] = serialize_names(nodes);
  for (const auto& [leaf, nodes] : cause.by_leaf) out["by_leaf"][leaf] = serialize_names(nodes);
  return out;
}

Json serialize_outlier(const Outlier& outlier) {
  Json out = {{"node", outlier.node->name},
              {"series", outlier.figure->series},
              {"gigabytes_per_second", round_rate(outlier.figure->gigabytes_per_second)},
              {"median", round_rate(outlier.median)}};
  JsonWriter{out}("rail", outlier.rail);
  return out;
}

Json serialize_minority(const Minority& minority) {
  return {{"hardware", minority.hardware}, {"fact", minority.fact},
          {"value", minority.value},       {"nodes", serialize_names(minority.nodes)},
          {"usual", minority.usual},       {"usual_count", minority.usual_count}};
}

Json serialize_series_change(const SeriesChange& change) {
  Json out = {{"series", change.series}};
  if (change.before) out["before"] = round_rate(*change.before);
  if (change.after) out["after"] = round_rate(*change.after);
  return out;
}

Json serialize_fact_change(const PropertyChange& change) {
  return {{"fact", change.fact}, {"before", change.before}, {"after", change.after}};
}

Json serialize_cohort(const Cohort& cohort) {
  return {{"hardware", cohort.hardware},
          {"changes", serialize_list(cohort.changes, serialize_fact_change)},
          {"nodes", serialize_names(cohort.nodes)},
          {"medians", serialize_list(cohort.series, serialize_series_change)}};
}

Json serialize_state_change(const StateChange& change) {
  return {{"before", change.before}, {"after", change.after}, {"nodes", serialize_names(change.nodes)}};
}

Json serialize_loss(const RailLoss& loss) {
  Json out = serialize_series_change(loss.change);
  out.update({{"node", loss.node->name}, {"rail", loss.rail}});
  return out;
}

Json serialize_comparison(const Comparison& comparison) {
  return {{"saved_at", comparison.saved_at},
          {"states", serialize_list(comparison.states, serialize_state_change)},
          {"cohorts", serialize_list(comparison.cohorts, serialize_cohort)},
          {"losses", serialize_list(comparison.losses, serialize_loss)},
          {"added", serialize_names(comparison.added)},
          {"removed", comparison.removed}};
}

void read_saved_measurement(std::vector<BandwidthSample>& figures, std::string_view series,
                            const JsonItem& item) {
  if (item.number > 0) figures.push_back({sanitize_for_display(series), item.number});
}

void read_saved_rail(Rail& rail, const JsonItem& item) {
  const std::string_view key = item.key(2);
  if (key == "gpu") rail.gpu = sanitize_for_display(item.text);
  if (key == "nic") rail.nic = sanitize_for_display(item.text);
  if (key == "port") rail.port = item.to_integer();
  if (key == "fabric" && !rail.fabric) rail.fabric = RailResult();
  if (item.key(3) == "figures")
    read_saved_measurement((key == "fabric" ? *rail.fabric : rail.loopback).figures, item.key(4), item);
}

void read_saved_node(Node& node, const JsonItem& item) {
  const std::string_view key = item.key(1);
  if (key == "name") node.name = sanitize_for_display(item.text);
  if (key == "address") node.address = sanitize_for_display(item.text);
  if (key == "state") node.state = from_name<NodeState>(item.text).value_or(NodeState::untested);
  if (key == "facts" && !item.text.empty())
    node.facts[sanitize_for_display(item.key(2))] = sanitize_for_display(item.text);
  if (key == "storage") read_saved_measurement(node.storage, item.key(2), item);
  if (key != "rails") return;
  if (item.is_container_start(2)) node.rails.emplace_back();
  if (!node.rails.empty()) read_saved_rail(node.rails.back(), item);
}

}  // namespace

std::string serialize_fleet(const Fleet& fleet) {
  Json head = {{"schema", kFleetSchema},
               {"read_at", format_time(fleet.read_at)},
               {"swept", fleet.swept},
               {"verdict", get_verdict(fleet.nodes)},
               {"causes", serialize_list(fleet.causes, serialize_cause)},
               {"outliers", serialize_list(fleet.outliers, serialize_outlier)},
               {"minorities", serialize_list(fleet.minorities, serialize_minority)}};
  for (const NodeState state : get_enum_values<NodeState>())
    head["counts"][std::string(get_name(state))] = std::ranges::count(fleet.nodes, state, &Node::state);
  if (fleet.comparison) head["comparison"] = serialize_comparison(*fleet.comparison);

  // The nodes are written one at a time, and one a line: as a tree they would take ten times the memory.
  std::string text = to_text(head, 2);
  text.erase(text.rfind('\n'));
  text += ",\n  \"nodes\": [";
  for (const Node& node : fleet.nodes) {
    text += &node == fleet.nodes.data() ? "\n    " : ",\n    ";
    text += to_text(serialize_node(node));
  }
  text += "\n  ]\n}\n";
  return text;
}

Result<SavedFleet> read_saved_fleet(std::string_view document) {
  constexpr std::size_t kMaxNodesAndRails = 2'000'000;
  SavedFleet saved;
  int schema = 0;
  std::size_t entries = 0;
  DMAREADY_TRY(walk_json(document, [&](const JsonItem& item) {
    if (item.key(0) == "schema") schema = item.to_integer();
    if (item.key(0) == "read_at") saved.read_at = sanitize_for_display(item.text);
    if (item.key(0) != "nodes") return true;
    if (item.is_container_start(1)) saved.nodes.emplace_back();
    if (!saved.nodes.empty()) read_saved_node(saved.nodes.back(), item);
    if (item.is_container_start(1) || item.is_container_start(2)) ++entries;
    return entries <= kMaxNodesAndRails;
  }));
  if (schema > kFleetSchema)
    return make_error("it has schema {}, which needs a later dmaready to read it", schema);
  if (schema != kFleetSchema || saved.nodes.empty()) return make_error("it lists no nodes");
  return saved;
}

}  // namespace dmaready::fleet
