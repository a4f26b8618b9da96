#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "core/base/json.h"
#include "daemon/config/settings.h"
#include "daemon/plan/bench.h"
#include "daemon/plan/evaluation.h"
#include "daemon/plan/outcome.h"
#include "daemon/plan/task.h"

namespace dmaready {

struct KindInfo {
  Check check;
  std::vector<Capability> capabilities;  // the first is the one that `check --only` answers with
  Seconds interval;
  bool uses_network = false;            // failed preconditions in the network are its concern
  std::string_view figure_help;         // of its bandwidth metric
  std::optional<Problem> unconfigured;  // why it has nothing to test
};

// One measurement that is followed over time.
using MeasurementKey = std::tuple<Subject, Mode, Direction>;

// What the history knows of one kind's transfers.
struct SpeedBaseline {
  bool has_worked = false;
  std::map<MeasurementKey, double> before_software_change;  // bytes a second
};

// Why a task runs now.
enum class RunTrigger {
  routine,        // on schedule, or at an operator's request
  after_failure,  // an early retry
  after_doubt,    // an early retry of a result that was no failure, but did not settle the matter
  by_hand,        // outside the daemon
};

// All that the daemon knows of one kind of test. daemon/transfers/kinds.cpp lists them. Once its options are
// set, a kind is immutable, and every call but measure_other_traffic() is pure.
class TestKind {
 public:
  virtual ~TestKind() = default;

  virtual KindInfo get_info() const = 0;
  // Its own settings, which write into this object.
  virtual Options get_options(SettingGroup group) = 0;
  // Whether they agree with each other.
  virtual Result<> check_settings() const { return {}; }

  // The scheduled tests.
  virtual std::vector<Task> plan(const HostScan& scan) const = 0;
  // The most host memory that the task's worker takes. docs/runtime.md has the measurements.
  std::uint64_t get_worker_memory(const Task& task) const;
  // Answers a worker, or refuses it. `memory` is the kind's own, and is stored with the state. `now` is
  // ClockAnchor's steady time.
  virtual Attempt<Answer> answer_question(const Question& question, const Task& task, const HostScan& scan,
                                          RunTrigger occasion, Timestamp now, Json& memory) const;
  // Drops what `memory` says that the node should be like.
  virtual void forget(Json& /*memory*/) const {}
  // Bytes a second of others' traffic on the task's path. May block for a moment.
  virtual double measure_other_traffic(const HostRoot& /*root*/, const Task& /*task*/) const { return 0; }

  // The only way from what was measured to findings.
  Findings grade(const Task& task, const Measured& measured) const;
  // Whether one task's findings leave no reason for an early retry.
  virtual bool is_settled(const Task& task, const Findings& findings) const = 0;
  // Holds the standing findings of all its tasks against each other and against the past.
  virtual void review(Findings& /*findings*/, const HostScan& /*scan*/, const SpeedBaseline& /*past*/) const {
  }
  // The probe findings that could explain a transfer's problem, the likeliest first.
  virtual std::vector<Reason> list_suspected_causes(const Finding& transfer) const = 0;
  // One of its capabilities for one GPU. `node` has the findings of every GPU.
  virtual Evaluation evaluate(Capability capability, const Evidence& gpu, const Evidence& node) const = 0;
  // The bytes a second that a job on any GPU can count on, if the kind has such a measurement.
  virtual std::optional<double> get_scheduling_rate(const Evidence& /*node*/,
                                                    const HostScan& /*scan*/) const {
    return std::nullopt;
  }

  // Its measurements, for `check` and `status`.
  virtual std::string format_table(const Findings& findings, const Inventory& inventory) const = 0;
  // It may refer to this object's settings, which are set later. Null if it has no such command.
  virtual std::unique_ptr<Bench> make_bench() const = 0;

 private:
  virtual std::uint64_t get_host_buffers(const Task& task) const = 0;
  virtual void apply_floor(Finding& figure, const Task& task, const Measured& measured) const = 0;
};

using Kinds = std::vector<std::shared_ptr<TestKind>>;

// `check` must be one of theirs.
const TestKind& get_kind(const Kinds& kinds, Check check);

// What was measured, graded; or the reason why nothing was.
Findings make_findings(const Kinds& kinds, const Task& task, const Outcome& outcome);

// The general settings of a group, and every kind's.
Options make_setting_options(Settings& settings, const Kinds& kinds, SettingGroup group);

// Every kind's scheduled tests.
std::vector<Task> plan_tasks(const Kinds& kinds, const HostScan& scan, const Settings& settings);

// Marks a measurement as below its floor. A warning that it already had becomes the likely cause of a
// failure, and is the better reason for a mere warning.
void mark_slow(Finding& figure, Status status, std::string seen, std::string fix = {});

}  // namespace dmaready
