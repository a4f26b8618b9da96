#pragma once

// What only the whole fleet can show. Everything here points into the list of nodes.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/fleet/node.h"

namespace dmaready::fleet {

using NodeList = std::vector<const Node*>;

// The nodes that share one problem.
struct Cause {
  std::optional<NodeState> state;  // that it puts them in; none for a warning
  std::string reason;
  const NodeProblem* example = nullptr;  // of the first node
  NodeList nodes;
  std::map<std::size_t, NodeList> by_rail;
  std::map<std::string, NodeList> by_leaf;
};

// By state, with corruption first, and then the commonest.
std::vector<Cause> find_causes(const std::vector<Node>& nodes);

struct Outlier {
  const Node* node = nullptr;
  std::optional<std::size_t> rail;          // none for storage
  const BandwidthSample* figure = nullptr;  // the one that is furthest behind
  double median = 0;

  double compute_share() const { return figure->gigabytes_per_second / median; }
};

// The rails and volumes that are both 5% and three scaled MADs under the median of like hardware, worst
// first. It marks those rails as slow.
std::vector<Outlier> mark_outliers(std::vector<Node>& nodes);

struct Minority {
  std::string hardware;
  std::string fact;
  std::string value;
  NodeList nodes;
  std::string usual;
  std::size_t usual_count = 0;
};

// Each version, MTU or count that is not the commonest among nodes of the same hardware, rarest first.
std::vector<Minority> find_minorities(const std::vector<Node>& nodes);

}  // namespace dmaready::fleet
