#include "daemon/state/history.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "core/base/median.h"

namespace dmaready {
namespace {

constexpr std::ptrdiff_t kBaselineSampleCount = 8;

template <class T>
void keep_last(std::vector<T>& items, std::size_t count) {
  if (items.size() > count) items.erase(items.begin(), items.end() - static_cast<std::ptrdiff_t>(count));
}

std::vector<Change> diff_facts(Properties before, const Properties& after, std::optional<Timestamp> at) {
  std::vector<Change> changes;
  for (const auto& [what, value] : after) {
    if (before[what] != value) changes.push_back({at, what, before[what], value});
    before.erase(what);
  }
  for (const auto& [what, value] : before) changes.push_back({at, what, value, ""});
  return changes;
}

Properties get_software(const Task& task, const Measured& measured) {
  Properties software = task.versions;
  software.erase("boot");
  for (const LoadedLibrary& library : measured.libraries) software[library.name] = library.version;
  return software;
}

void record_software(Series& series, const Properties& software) {
  const bool changed = std::ranges::any_of(software, [&series](const auto& fact) {
    return series.software.contains(fact.first) && series.software.at(fact.first) != fact.second;
  });
  if (const auto& figures = series.gigabytes_per_second; changed && !figures.empty()) {
    const double usual =
        compute_median({figures.end() - std::min(kBaselineSampleCount, std::ssize(figures)), figures.end()});
    // A second change does not make an earlier loss the norm.
    series.before_change = std::max(usual, series.before_change.value_or(0));
  }
  series.software = software;
}

void drop_oldest_figures(Series& series) {
  const std::size_t dropped = series.times.size() - std::min(series.times.size(), History::kMaxFigures);
  keep_last(series.times, History::kMaxFigures);
  keep_last(series.gigabytes_per_second, History::kMaxFigures);
  std::erase_if(series.gaps, [dropped](std::size_t index) { return index <= dropped; });
  for (std::size_t& index : series.gaps) index -= dropped;
}

}  // namespace

void History::add_figures(const Task& task, const Measured& measured) {
  const Properties software = get_software(task, measured);
  for (const Observation& observation : measured.observations) {
    if (!observation.measurement || !observation.direction) continue;
    // The series goes to the back, so that those retired longest are dropped first.
    const auto found = std::ranges::find_if(series, [&](const Series& one) {
      return one.subject == task.subject && one.mode == observation.mode &&
             one.direction == observation.direction;
    });
    if (found == series.end()) {
      series.push_back({task.subject, *observation.mode, *observation.direction});
    } else {
      std::rotate(found, found + 1, series.end());
    }
    Series& latest = series.back();
    latest.subject = task.subject;  // for its name
    record_software(latest, software);
    latest.times.push_back(measured.at);
    latest.gigabytes_per_second.push_back(std::round(*observation.get_rate() / 1e6) / 1e3);
    drop_oldest_figures(latest);
  }
}

void History::drop_retired(const std::vector<Task>& tasks) {
  std::set<Subject> planned;
  for (const Task& task : tasks) planned.insert(task.subject);
  const auto is_retired = [&planned](const Series& one) { return !planned.contains(one.subject); };
  auto excess = std::ranges::count_if(series, is_retired) - static_cast<std::ptrdiff_t>(kMaxRetiredSeries);
  std::erase_if(series, [&](const Series& one) { return is_retired(one) && excess-- > 0; });
}

void History::observe(Properties facts, std::optional<Timestamp> passed_at, Timestamp now) {
  if (!current.empty()) changes.append_range(diff_facts(current, facts, now));
  keep_last(changes, kMaxChanges);
  current = std::move(facts);
  if (!passed_at) return;
  at_last_pass = current;
  last_pass = std::max(last_pass, passed_at);
}

void History::track_episodes(const Findings& findings, Timestamp now) {
  update_episodes(episodes, findings, now);

  std::set<std::tuple<Subject, Mode, Direction>> standing;
  for (const Finding& finding : findings) {
    if (finding.measurement && finding.mode && finding.direction)
      standing.emplace(finding.subject, *finding.mode, *finding.direction);
  }
  for (Series& one : series) {
    const bool in_gap = !one.gaps.empty() && one.gaps.back() == one.times.size();
    if (!in_gap && !standing.contains({one.subject, one.mode, one.direction}))
      one.gaps.push_back(one.times.size());
  }
}

void History::forget() {
  for (Series& one : series) one.before_change.reset();
}

std::vector<Change> History::get_changes_since_last_pass() const {
  return at_last_pass.empty() ? std::vector<Change>() : diff_facts(at_last_pass, current, std::nullopt);
}

SpeedBaseline History::get_baseline(Check check) const {
  SpeedBaseline past;
  for (const Series& one : series) {
    if (one.subject.check != check) continue;
    past.has_worked = true;
    if (one.before_change)
      past.before_software_change[{one.subject, one.mode, one.direction}] = *one.before_change * kGigabyte;
  }
  return past;
}

}  // namespace dmaready
