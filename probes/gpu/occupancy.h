#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/model/inventory.h"
#include "core/model/problem.h"

namespace dmaready {

class HostRoot;

// A process that holds a GPU, as KFD or NVML reports it.
struct GpuUser {
  int host_pid = 0;
  std::optional<std::uint64_t> vram_bytes;  // none if it cannot be read
  bool has_queue = false;
};

// Tells jobs from idle agents, ignored processes and our own worker. One for each GPU and test.
// Its answers say who is using the GPU; nothing means idle.
class JobDetector {
 public:
  explicit JobDetector(std::vector<std::string> ignored_names);
  // `nested`: this process is not in the host's PID namespace.
  JobDetector(std::vector<std::string> ignored_names, bool nested);

  std::optional<Deferral> check_before_test(const HostRoot& root, const std::vector<GpuUser>& users);
  // `worker_pid` is in this process's PID namespace, which may not be the host's.
  std::optional<Deferral> check_during_test(const HostRoot& root, const std::vector<GpuUser>& users,
                                            int worker_pid);

  // An ignored process held the GPU before the test, so load on the engines may be its own.
  bool has_ignored_user() const { return saw_ignored_user_; }
  // A process that is seen to be alive looked like a job before the test.
  bool has_live_job() const { return saw_live_job_; }

 private:
  bool is_ignored(const std::string& name) const;
  bool is_exempt(int host_pid, const std::string& name);

  std::vector<std::string> ignored_names_;
  bool nested_;
  std::set<int> present_before_;
  std::set<int> ended_before_;  // listed, though the process had gone
  std::set<int> excused_;       // last seen as one of our workers, or with an ignored name
  std::optional<int> own_pid_;  // our worker's, as the host numbers it
  bool saw_ignored_user_ = false;
  bool saw_live_job_ = false;
};

// What a job on another GPU of the same NIC means for this one's test.
Problem make_busy_neighbor_problem(PciAddress neighbor, const Problem& busy);

}  // namespace dmaready
