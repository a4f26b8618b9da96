#pragma once

#include <optional>
#include <vector>

#include "daemon/fleet/comparison.h"

namespace dmaready::fleet {

// All that one run has to show. Its parts point into `nodes`, so it cannot be copied.
struct Fleet {
  Fleet(std::vector<Node> read, bool was_swept, const std::optional<SavedFleet>& saved)
      : nodes(std::move(read)),
        swept(was_swept),
        outliers(mark_outliers(nodes)),
        causes(find_causes(nodes)),
        minorities(find_minorities(nodes)) {
    if (saved) comparison = compare(*saved, nodes);
  }
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  Timestamp read_at = ClockReading::now().time;
  std::vector<Node> nodes;
  bool swept;
  std::vector<Outlier> outliers;
  std::vector<Cause> causes;
  std::vector<Minority> minorities;
  std::optional<Comparison> comparison;
};

}  // namespace dmaready::fleet
