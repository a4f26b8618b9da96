#include "daemon/state/episodes.h"

#include <algorithm>

namespace dmaready {
namespace {

// 0 for what makes no episode.
int rank_status(Status status) {
  return status == Status::fail ? 3 : status == Status::warn ? 2 : status == Status::unknown ? 1 : 0;
}

bool is_part_of(const Finding& finding, const Episode& episode) {
  return rank_status(finding.get_status()) > 0 && finding.get_reason() == episode.reason &&
         finding.subject == episode.subject;
}

// A reboot or a hung read hides a problem, and does not end it.
bool hides(const Finding& finding, const Episode& episode) {
  if (finding.subject.check != episode.subject.check || !finding.subject.concerns(episode.subject))
    return false;
  return finding.get_reason() == Reason::stale ||
         (episode.found_by_test && finding.get_reason() == Reason::not_tested_yet);
}

void drop_oldest_ended(std::vector<Episode>& episodes, bool failures) {
  const auto counts = [failures](const Episode& one) {
    return one.ended && (one.status == Status::fail) == failures;
  };
  auto excess = std::ranges::count_if(episodes, counts) - Episode::kMaxEnded;
  std::erase_if(episodes, [&](const Episode& one) { return counts(one) && excess-- > 0; });
}

}  // namespace

void update_episodes(std::vector<Episode>& episodes, const Findings& findings, Timestamp now) {
  for (Episode& episode : episodes) {
    const auto keeps_open = [&episode](const Finding& one) {
      return is_part_of(one, episode) || hides(one, episode);
    };
    if (!episode.ended && std::ranges::none_of(findings, keeps_open))
      episode.ended = std::max(now, episode.began);
  }
  for (const Finding& finding : findings) {
    if (!finding.problem || rank_status(finding.get_status()) == 0 ||
        finding.get_reason() == Reason::not_tested_yet)
      continue;
    const auto open = std::ranges::find_if(
        episodes, [&finding](const Episode& one) { return !one.ended && is_part_of(finding, one); });
    if (open == episodes.end()) {
      episodes.push_back({finding.subject, finding.problem->reason, finding.get_status(),
                          finding.get_message(), finding.measured_at.has_value(), now});
    } else if (rank_status(finding.get_status()) > rank_status(open->status)) {
      open->status = finding.get_status();
      open->message = finding.get_message();
    }
  }
  drop_oldest_ended(episodes, true);
  drop_oldest_ended(episodes, false);
}

}  // namespace dmaready
