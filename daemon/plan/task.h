#pragma once

#include <optional>
#include <vector>

#include "core/protocol/job.h"
#include "daemon/plan/claim.h"
#include "daemon/plan/device_ids.h"
#include "probes/host_scan.h"

namespace dmaready {

// One test of some devices, as planned from one scan.
struct Task {
  Subject subject;  // also its key, which stays the same from one scan to the next
  Test test;
  std::vector<Gpu> gpus;
  std::vector<Gpu> neighbors;  // other GPUs that use the NIC
  std::optional<Nic> nic;
  std::optional<Pair> pair;
  Claim claim;
  DeviceIds ids;

  std::optional<Problem> failed_precondition;  // if set, the task cannot run
  Seconds extra_time{};                        // added to the worker's deadline
  bool scheduled = false;   // it has the shape that the daemon runs, not one chosen by hand
  bool meets_peer = false;  // it needs another node, and so runs only in the daemon

  Properties versions;          // a change voids the task's result
  Properties conditions;        // a change queues a retest
  std::vector<Problem> faults;  // what the platform check holds against its devices

  // With whichever GPU.
  bool is_peer_test_on_port(const Subject& other) const {
    return meets_peer && other.check == subject.check && other.port == subject.port;
  }
};

// A task on these GPUs, or on host memory if there are none, and on the subject's port if it has one.
Task make_task(const HostScan& scan, const Subject& subject, std::vector<Gpu> gpus, Test test);

// A task that only tells why there is nothing to run.
inline Task make_blocked_task(Subject subject, Problem failed_precondition) {
  return {.subject = std::move(subject), .failed_precondition = std::move(failed_precondition)};
}

}  // namespace dmaready
