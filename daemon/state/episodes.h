#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/finding.h"

namespace dmaready {

// A stretch of time for which one subject had one problem.
struct Episode {
  // Of those that have ended: this many failures, and as many others, so that warnings crowd out no failure.
  static constexpr std::ptrdiff_t kMaxEnded = 100;

  Subject subject;
  Reason reason = Reason::stale;
  Status status = Status::unknown;  // the worst that it has been
  std::string message;              // from when it became that
  bool found_by_test = false;       // so only a test can show that it has ended
  Timestamp began;
  std::optional<Timestamp> ended;

  bool operator==(const Episode&) const = default;
};

// Begins an episode for each new failure, warning or unknown, and ends those that are over. Oldest first.
void update_episodes(std::vector<Episode>& episodes, const Findings& findings, Timestamp now);

}  // namespace dmaready
