#include "daemon/fleet/comparison.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/median.h"

namespace dmaready::fleet {
namespace {

constexpr double kLossShare = 0.95;

struct NodeVersions {
  const Node* before;
  const Node* after;
};

// Nodes are known by name. One that did not answer has only its address.
std::vector<NodeVersions> match_nodes(const SavedFleet& saved, const std::vector<Node>& nodes,
                                      Comparison& comparison) {
  std::map<std::string_view, const Node*> by_name;
  std::map<std::string_view, const Node*> by_address;
  for (const Node& old : saved.nodes) by_name[old.name] = by_address[old.address] = &old;
  std::vector<NodeVersions> matches;
  std::set<const Node*> matched;
  for (const Node& node : nodes) {
    const Node* old = by_name[node.name];
    if (const Node* there = by_address[node.address];
        old == nullptr && there != nullptr &&
        (there->state == NodeState::unreachable || node.state == NodeState::unreachable))
      old = there;
    if (old == nullptr) {
      comparison.added.push_back(&node);
    } else {
      matches.push_back({old, &node});
      matched.insert(old);
    }
  }
  for (const Node& old : saved.nodes) {
    if (!matched.contains(&old)) comparison.removed.push_back(old.name);
  }
  return matches;
}

// A fact that only one side tells, as after an upgrade of dmaready, is not known to have changed.
std::vector<PropertyChange> find_changes(const NodeVersions& node) {
  std::vector<PropertyChange> changes;
  for (const auto& [fact, value] : node.after->facts) {
    const auto old = node.before->facts.find(fact);
    if (old != node.before->facts.end() && old->second != value)
      changes.push_back({fact, old->second, value});
  }
  return changes;
}

// Calls visit(rail, before, after) for each set of measurements. Names and addresses can change with the
// operating system, so a rail is known by its place, unless the count has changed too.
void for_each_match(const NodeVersions& node, const auto& visit) {
  const std::vector<Rail>& old_rails = node.before->rails;
  for (std::size_t index = 0; index < node.after->rails.size(); ++index) {
    const Rail& rail = node.after->rails[index];
    const auto old = old_rails.size() == node.after->rails.size()
                         ? old_rails.begin() + static_cast<std::ptrdiff_t>(index)
                         : std::ranges::find_if(old_rails, [&rail](const Rail& one) {
                             return one.gpu == rail.gpu && one.nic == rail.nic && one.port == rail.port;
                           });
    if (old == old_rails.end()) continue;
    visit(index, old->loopback.figures, rail.loopback.figures);
    if (old->fabric && rail.fabric) visit(index, old->fabric->figures, rail.fabric->figures);
  }
  visit(std::nullopt, node.before->storage, node.after->storage);
}

const BandwidthSample* find_figure(const std::vector<BandwidthSample>& figures, const std::string& series) {
  const auto found = std::ranges::find(figures, series, &BandwidthSample::series);
  return found == figures.end() ? nullptr : &*found;
}

std::optional<double> compute_optional_median(const std::vector<double>& rates) {
  return rates.empty() ? std::nullopt : std::optional(compute_median(rates));
}

std::vector<SeriesChange> compare_series(const std::vector<NodeVersions>& nodes) {
  struct Rates {
    std::vector<double> before, after, went, came;
  };
  std::map<std::string_view, Rates> rates;
  for (const NodeVersions& node : nodes) {
    for_each_match(node,
                   [&rates](std::optional<std::size_t> /*rail*/, const std::vector<BandwidthSample>& before,
                            const std::vector<BandwidthSample>& after) {
                     if (before.empty() || after.empty()) return;  // untested, which is no change of speed
                     for (const BandwidthSample& old : before) {
                       Rates& own = rates[old.series];
                       const BandwidthSample* now = find_figure(after, old.series);
                       (now != nullptr ? own.before : own.went).push_back(old.gigabytes_per_second);
                       if (now != nullptr) own.after.push_back(now->gigabytes_per_second);
                     }
                     for (const BandwidthSample& now : after) {
                       if (find_figure(before, now.series) == nullptr)
                         rates[now.series].came.push_back(now.gigabytes_per_second);
                     }
                   });
  }
  std::vector<SeriesChange> changes;
  for (const auto& [series, own] : rates) {
    const bool paired = !own.before.empty();
    changes.push_back({std::string(series), compute_optional_median(paired ? own.before : own.went),
                       compute_optional_median(paired ? own.after : own.came)});
  }
  return changes;
}

void add_losses(std::vector<RailLoss>& losses, const NodeVersions& node, const Cohort& cohort) {
  for_each_match(node, [&](std::optional<std::size_t> rail, const std::vector<BandwidthSample>& before,
                           const std::vector<BandwidthSample>& after) {
    double worst = kLossShare;
    std::optional<SeriesChange> loss;
    for (const SeriesChange& usual : cohort.series) {
      const BandwidthSample* old = find_figure(before, usual.series);
      const BandwidthSample* now = find_figure(after, usual.series);
      if (old == nullptr || now == nullptr) continue;
      const double share =
          now->gigabytes_per_second / old->gigabytes_per_second / std::min(1.0, *usual.after / *usual.before);
      if (share >= worst) continue;
      worst = share;
      loss = {usual.series, old->gigabytes_per_second, now->gigabytes_per_second};
    }
    if (rail && loss) losses.push_back({node.after, *rail, *loss});
  });
}

}  // namespace

Comparison compare(const SavedFleet& saved, const std::vector<Node>& nodes) {
  Comparison comparison{saved.read_at};
  std::map<std::pair<NodeState, NodeState>, NodeList> states;
  std::map<std::pair<std::string, std::vector<PropertyChange>>, std::vector<NodeVersions>> cohorts;
  for (const NodeVersions& node : match_nodes(saved, nodes, comparison)) {
    if (node.before->state != node.after->state)
      states[{node.after->state, node.before->state}].push_back(node.after);
    if (node.before->state != NodeState::unreachable && node.after->state != NodeState::unreachable)
      cohorts[{node.after->hardware, find_changes(node)}].push_back(node);
  }
  for (auto& [change, list] : states)
    comparison.states.push_back({change.second, change.first, std::move(list)});
  for (const auto& [key, members] : cohorts) {
    Cohort cohort{key.first, key.second, {}, compare_series(members)};
    for (const NodeVersions& node : members) {
      cohort.nodes.push_back(node.after);
      add_losses(comparison.losses, node, cohort);
    }
    comparison.cohorts.push_back(std::move(cohort));
  }
  std::ranges::stable_sort(comparison.cohorts, {}, [](const Cohort& one) {
    return std::pair(one.changes.empty(), -std::ssize(one.nodes));
  });
  std::ranges::stable_sort(comparison.losses, {},
                           [](const RailLoss& one) { return *one.change.after / *one.change.before; });
  return comparison;
}

}  // namespace dmaready::fleet
