#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "core/base/clock.h"
#include "core/base/result.h"
#include "core/model/finding.h"

namespace dmaready {

// Operators' retests. All requests that come before one starts share it, and starts are spaced out. A retest
// scans the host afresh, then tries every task once.
class Retests {
 public:
  static constexpr Seconds kGap{10};

  // What a retest covers.
  struct Scope {
    bool everything = false;  // otherwise only the tests with a peer
    std::string peer;         // empty for any
  };

  struct Results {
    std::set<Subject> tested;  // the tasks that gave a result
    Findings peer_problems;    // in sessions with the scope's peer
  };

  // The number of the retest that will serve this request, which is for everything unless it names a peer.
  Result<std::uint64_t> request(const std::string& peer) {
    if (!peer.empty() && !wanted_.peer.empty() && peer != wanted_.peer)
      return make_error("a retest with {} is waiting to start; try again in a few seconds", wanted_.peer);
    wanted_ = {wanted_.everything || peer.empty(), peer.empty() ? wanted_.peer : peer};
    return requested_ = started_ + 1;
  }
  const Scope& get_scope() const { return scope_; }
  std::uint64_t get_finished_count() const { return finished_; }
  // Of the last retest to finish.
  const Results& get_last_results() const { return last_; }

  std::optional<Uptime> get_next_start() const {
    return requested_ > started_ && started_ == finished_ ? std::optional(earliest_) : std::nullopt;
  }
  void start(Uptime now) {
    ++started_;
    results_ = {};
    scope_ = std::exchange(wanted_, {});
    scan_after_ = now;
    earliest_ = now + kGap;
  }

  // Whether a scan that began at this time is the one to plan from.
  bool needs_scan(Uptime began) const { return scan_after_ && began >= *scan_after_; }
  void plan(std::set<Subject> subjects) {
    scan_after_.reset();
    unstarted_ = std::move(subjects);
  }

  bool is_pending(const Subject& subject) const { return unstarted_.contains(subject); }
  void on_task_started(const Subject& subject) { unfinished_.insert(unstarted_.extract(subject)); }
  void on_task_ended(const Subject& subject) { unfinished_.erase(subject); }
  void on_task_result(const Subject& subject) { results_.tested.insert(subject); }
  void on_peer_problem(Finding finding) { results_.peer_problems.push_back(std::move(finding)); }
  void on_task_dropped(const Subject& subject) { unstarted_.erase(subject); }

  // Forgets the tasks that can no longer run, and ends the retest if none is left.
  void drop_unrunnable(const std::set<Subject>& runnable) {
    std::erase_if(unstarted_, [&runnable](const Subject& subject) { return !runnable.contains(subject); });
    std::erase_if(unfinished_, [&runnable](const Subject& subject) { return !runnable.contains(subject); });
    if (scan_after_ || !unstarted_.empty() || !unfinished_.empty()) return;
    if (std::exchange(finished_, started_) != started_) last_ = results_;
  }

  // Ends the retest whatever is left of it.
  void abandon_retest() {
    scan_after_.reset();
    drop_unrunnable({});
  }

 private:
  std::uint64_t requested_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t finished_ = 0;
  Scope wanted_;
  Scope scope_;
  Uptime earliest_;
  std::optional<Uptime> scan_after_;
  std::set<Subject> unstarted_;
  std::set<Subject> unfinished_;
  Results results_;
  Results last_;
};

}  // namespace dmaready
