#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/kind.h"
#include "daemon/state/activity.h"

namespace dmaready {

// The answer for one GPU. The node's is their fold.
struct GpuVerdict {
  Tristate ready = Tristate::unknown;
  std::map<Capability, Tristate> capabilities;
  std::optional<Finding> why;  // unless it is ready
  Capability decisive{};       // the one that `why` speaks against
};

// What came of an operator's retest.
struct RetestOutcome {
  std::size_t tested = 0;
  std::vector<Subject> left_out;  // the scheduled tests that gave no fresh result
  Findings peer_problems;         // in sessions with the peer that was named, whoever is to blame
};

// The node's answer at one moment. Every output is made from it.
struct Report {
  std::string node;
  std::string boot_id;
  Tristate ready = Tristate::unknown;
  std::map<Capability, Tristate> capabilities;
  std::optional<Reason> reason;  // the chief one, unless ready
  std::string summary;           // one line, with no measurement that changes from run to run
  std::vector<Capability> required;
  std::map<PciAddress, GpuVerdict> gpus;
  std::map<Check, double> scheduling_rates;  // bytes a second that a job on any GPU can count on
  std::optional<Finding> own_fault;          // a test that dmaready's own set-up keeps from running

  KernelProperties kernel;
  Inventory inventory;
  std::vector<Pair> pairs;
  std::vector<LoadedLibrary> libraries;
  Findings findings;
  std::map<Subject, double> expected_rates;
  std::vector<HostCounter> counters;
  decltype(Activity::counts) counts;

  std::optional<Timestamp> scanned_at;
  std::optional<Timestamp> paused_until;
  std::optional<RetestOutcome> last_retest;

  Tristate get_capability(Capability which) const { return capabilities.at(which); }
};

}  // namespace dmaready
