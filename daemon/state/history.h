#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/kind.h"
#include "daemon/state/episodes.h"

namespace dmaready {

struct Change {
  std::optional<Timestamp> at;
  std::string what;
  std::string from;  // empty: it was absent
  std::string to;

  bool operator==(const Change&) const = default;
};

// The recent measurements of one mode and direction.
struct Series {
  Subject subject;
  Mode mode;
  Direction direction;
  std::vector<Timestamp> times;
  std::vector<double> gigabytes_per_second;
  // The index of each measurement before which none stood for a time, as in an outage. One past the last
  // measurement means that none stands now.
  std::vector<std::size_t> gaps;

  Properties software;                  // under which the latest measurement was measured
  std::optional<double> before_change;  // the usual measurement before the software last changed

  bool operator==(const Series&) const = default;
};

// Bounded in size, and kept across boots.
struct History {
  static constexpr std::size_t kMaxChanges = 200;
  static constexpr std::size_t kMaxRetiredSeries = 256;  // of tests that are no longer planned
  static constexpr std::size_t kMaxFigures = 96;         // a day, at one each quarter of an hour

  std::vector<Change> changes;
  std::vector<Series> series;
  std::vector<Episode> episodes;
  Properties current;
  Properties at_last_pass;
  std::optional<Timestamp> last_pass;

  void add_figures(const Task& task, const Measured& measured);
  void drop_retired(const std::vector<Task>& tasks);
  // Notes what differs from the last call. `passed_at` is set while the node is ready under these very facts.
  void observe(Properties facts, std::optional<Timestamp> passed_at, Timestamp now);
  // Notes which problems began and ended, and which measurements no longer stand.
  void track_episodes(const Findings& findings, Timestamp now);
  // Today's measurements are the ones to expect.
  void forget();

  std::vector<Change> get_changes_since_last_pass() const;
  SpeedBaseline get_baseline(Check check) const;

  bool operator==(const History&) const = default;
};

}  // namespace dmaready
