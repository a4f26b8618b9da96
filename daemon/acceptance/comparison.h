#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/finding.h"

namespace dmaready {

// What one tool made of one path, over the rounds.
struct ToolReadings {
  std::vector<double> bytes_per_second;
  std::string failure;  // one failed round outweighs any good ones
  std::string not_run;  // why not, or why it stopped early

  void add_observation(const Observation& seen);
  bool was_attempted() const { return !failure.empty() || !bytes_per_second.empty(); }
  std::optional<double> get_median() const;  // none after a failure
};

enum class Agreement { agree, apart, only_dmaready, only_reference, both_fail, not_compared };
DMAREADY_NAMES(Agreement, "agree", "apart", "only_dmaready", "only_peer", "both_fail", "not_compared")

inline bool is_disagreement(Agreement agreement) {
  return agreement == Agreement::apart || agreement == Agreement::only_dmaready ||
         agreement == Agreement::only_reference;
}

struct ComparedPath {
  Subject subject;
  std::optional<Mode> mode;  // both are absent if the devices could not be tried at all
  std::optional<Direction> direction;
};

struct Comparison {
  ComparedPath path;
  std::string tool;
  ToolReadings ours;
  ToolReadings theirs;

  std::optional<double> get_ratio() const;  // ours over theirs
  // Measurements are apart when the lower is more than `tolerance` percent under the higher.
  Agreement evaluate(double tolerance) const;
};

}  // namespace dmaready
