#include "daemon/fleet/analysis.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/base/median.h"

namespace dmaready::fleet {
namespace {

constexpr double kOutlierShare = 0.95;
constexpr double kOutlierMads = 3;
constexpr double kMadToDeviation = 1.4826;
constexpr std::size_t kMinSimilarNodes = 3;

void add_once(NodeList& list, const Node& node) {
  if (list.empty() || list.back() != &node) list.push_back(&node);
}

struct Baseline {
  std::vector<double> rates;
  double middle = 0;
  double floor = 0;

  void finalize_statistics() {
    if (rates.size() < kMinSimilarNodes) return;
    middle = compute_median(rates);
    for (double& rate : rates) rate = std::abs(rate - middle);
    floor = std::min(kOutlierShare * middle, middle - kOutlierMads * kMadToDeviation * compute_median(rates));
  }
};

// Calls visit(node, rail, hardware, measurements, result) for each set of measurements; storage has no rail
// or result.
void for_each_result(std::vector<Node>& nodes, const auto& visit) {
  for (Node& node : nodes) {
    for (std::size_t index = 0; index < node.rails.size(); ++index) {
      Rail& rail = node.rails[index];
      visit(node, index, rail.hardware, rail.loopback.figures, &rail.loopback);
      if (rail.fabric) visit(node, index, rail.hardware, rail.fabric->figures, &*rail.fabric);
    }
    visit(node, std::nullopt, node.hardware, node.storage, nullptr);
  }
}

}  // namespace

std::vector<Cause> find_causes(const std::vector<Node>& nodes) {
  std::map<std::pair<std::optional<NodeState>, std::string_view>, Cause> grouped;
  for (const Node& node : nodes) {
    for (const NodeProblem& problem : node.problems) {
      const auto state = problem.decisive ? std::optional(node.state) : std::nullopt;
      Cause& cause = grouped[{state, problem.reason}];
      if (cause.nodes.empty()) cause = {state, problem.reason, &problem};
      add_once(cause.nodes, node);
      if (problem.rail) add_once(cause.by_rail[*problem.rail], node);
      if (!problem.leaf.empty()) add_once(cause.by_leaf[problem.leaf], node);
    }
  }
  std::vector<Cause> causes;
  causes.reserve(grouped.size());
  for (auto& [key, cause] : grouped) causes.push_back(std::move(cause));
  std::ranges::stable_sort(causes, {}, [](const Cause& cause) {
    return std::tuple(cause.state.value_or(NodeState::ready), cause.reason != get_name(Reason::data_mismatch),
                      cause.example->status != Status::fail, -std::ssize(cause.nodes));
  });
  return causes;
}

std::vector<Outlier> mark_outliers(std::vector<Node>& nodes) {
  using RailNumber = std::optional<std::size_t>;
  std::map<std::pair<std::string_view, std::string_view>, Baseline> norms;
  for_each_result(nodes, [&norms](const Node& /*node*/, RailNumber /*rail*/, const std::string& hardware,
                                  const std::vector<BandwidthSample>& figures, RailResult* /*result*/) {
    for (const BandwidthSample& figure : figures)
      norms[{hardware, figure.series}].rates.push_back(figure.gigabytes_per_second);
  });
  for (auto& [likeness, norm] : norms) norm.finalize_statistics();

  std::vector<Outlier> outliers;
  for_each_result(nodes, [&](const Node& node, RailNumber rail, const std::string& hardware,
                             const std::vector<BandwidthSample>& figures, RailResult* result) {
    std::optional<Outlier> worst;
    for (const BandwidthSample& figure : figures) {
      const Baseline& norm = norms.at({hardware, figure.series});
      if (figure.gigabytes_per_second >= norm.floor) continue;
      const Outlier found{&node, rail, &figure, norm.middle};
      if (!worst || found.compute_share() < worst->compute_share()) worst = found;
    }
    if (!worst || (result != nullptr && result->state == RailState::fail)) return;
    if (result != nullptr) result->state = RailState::slow;
    outliers.push_back(*worst);
  });
  std::ranges::stable_sort(outliers, {}, &Outlier::compute_share);
  return outliers;
}

std::vector<Minority> find_minorities(const std::vector<Node>& nodes) {
  std::map<std::pair<std::string_view, std::string_view>, std::map<std::string_view, NodeList>> holders;
  for (const Node& node : nodes) {
    for (const auto& [fact, value] : node.facts) holders[{node.hardware, fact}][value].push_back(&node);
  }
  std::vector<Minority> minorities;
  for (const auto& [key, values] : holders) {
    const auto usual =
        std::ranges::max_element(values, {}, [](const auto& entry) { return entry.second.size(); });
    for (const auto& [value, list] : values) {
      if (value == usual->first) continue;
      minorities.push_back({std::string(key.first), std::string(key.second), std::string(value), list,
                            std::string(usual->first), usual->second.size()});
    }
  }
  std::ranges::stable_sort(minorities, {}, [](const Minority& one) { return one.nodes.size(); });
  return minorities;
}

}  // namespace dmaready::fleet
