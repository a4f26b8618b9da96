#pragma once

#include <string>
#include <vector>

#include "daemon/plan/task.h"

namespace dmaready {

// The devices that the flags of bench rdma name. Empty and 0 mean no preference.
struct RdmaChoice {
  std::string gpu;
  std::string nic;
  int port = 0;
  bool matrix = false;
};

// A scheduled task for each chosen pair, or for each chosen NIC if `host_only`, and one with a failed
// precondition for what is absent. An error is bad usage.
Result<std::vector<Task>> choose_rdma_tasks(const HostRoot& root, const HostScan& scan,
                                            const RdmaChoice& choice, bool host_only);

// Gives one of those tasks this traffic, and time for it.
void assign_job(Task& task, const RdmaJob& job);

}  // namespace dmaready
