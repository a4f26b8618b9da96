#pragma once

// The fleet now, beside a saved one.

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "daemon/fleet/analysis.h"

namespace dmaready::fleet {

struct SavedFleet {
  std::string read_at;
  std::vector<Node> nodes;  // with no problems, and no rail's state
};

struct PropertyChange {
  std::string fact;
  std::string before;
  std::string after;

  std::strong_ordering operator<=>(const PropertyChange&) const = default;
};

// Medians, over the rails that have the measurement both times. A series that came or went has one side only.
struct SeriesChange {
  std::string series;
  std::optional<double> before;
  std::optional<double> after;
};

// The nodes of one hardware on which just the same things changed, which may be nothing.
struct Cohort {
  std::string hardware;
  std::vector<PropertyChange> changes;
  NodeList nodes;
  std::vector<SeriesChange> series;
};

// A rail that lost 5% more than its cohort did.
struct RailLoss {
  const Node* node = nullptr;
  std::size_t rail = 0;
  SeriesChange change;
};

struct StateChange {
  NodeState before;
  NodeState after;
  NodeList nodes;
};

struct Comparison {
  std::string saved_at;
  std::vector<StateChange> states;
  std::vector<Cohort> cohorts;
  std::vector<RailLoss> losses;
  NodeList added;
  std::vector<std::string> removed;
};

Comparison compare(const SavedFleet& saved, const std::vector<Node>& nodes);

}  // namespace dmaready::fleet
