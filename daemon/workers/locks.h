#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/base/descriptor.h"
#include "core/model/problem.h"
#include "daemon/plan/claim.h"

namespace dmaready {

// Keeps other dmaready processes off a claim. The locks are on the host's own directories, so processes
// with different state directories, or in different containers, still meet.
struct ClaimLocks {
  std::vector<Descriptor>
      supervision;  // held by the parent alone, so a worker that has outlived its parent shows
  std::vector<Descriptor> devices;  // held by the worker too
  std::vector<Descriptor> shared;

  // Waits up to `timeout` for another process to finish.
  static Attempt<ClaimLocks> acquire(const std::string& host_root, const Claim& claim, Seconds timeout,
                                     const std::stop_token& stop);
};

}  // namespace dmaready
