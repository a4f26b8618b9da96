#pragma once

// How the end of a task's turn changes what is known. Pure.

#include "daemon/plan/kind.h"
#include "daemon/state/activity.h"
#include "daemon/state/state.h"

namespace dmaready {

class ResultRecorder {
 public:
  ResultRecorder(const Settings& settings, const Kinds& kinds, State& state, Activity& activity)
      : settings_(settings), kinds_(kinds), state_(state), activity_(activity) {}

  void record_corruption(const Subject& subject, const DeviceIds& ids, const Observation& corrupt,
                         Timestamp now);
  // `jitter` scales the wait for the task's next run.
  void apply_round(const Task& task, const Round& round, bool is_retest, double jitter, Uptime now);
  void apply_deferral(const Task& task, const Deferral& deferral, bool started_worker, Uptime now);

  void apply_failed_precondition(const Task& task, bool is_new, Uptime now);
  void apply_pause(const Task& task, Uptime now);

  // Ends a result for good if it has run out with no job to vouch for it, so that nothing later brings it
  // back.
  void expire_unless_extended(const Task& task, Uptime now);

  // Whether the task is so late that a load sensor alone may hold it up no longer.
  bool may_ignore_load(const Task& task, Uptime now) const;

 private:
  Seconds get_interval(const Task& task) const {
    return get_kind(kinds_, task.subject.check).get_info().interval;
  }
  // Keeps the task's result standing for a while yet, unless it has lapsed.
  void extend_validity(const Task& task, Uptime now);
  // How long a mere sign may hold up a test.
  Seconds get_sensor_timeout() const;
  bool has_deferral_timed_out(const Task& task, Reason reason, Uptime now) const;
  void apply_result(const Task& task, const Measured& measured, const Findings& graded, Uptime now);
  const Finding* find_own_fault(const Task& task, const Findings& graded) const;
  Seconds compute_deferral_delay(const Task& task, const Activity::Delay& delay, bool started_worker) const;

  const Settings& settings_;
  const Kinds& kinds_;
  State& state_;
  Activity& activity_;
};

}  // namespace dmaready
