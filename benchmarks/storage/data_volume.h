#pragma once

#include <string>

#include "core/model/problem.h"
#include "core/protocol/storage_job.h"

namespace dmaready {

class HostRoot;

// Where this process finds a test's directory. One on a data volume is created if it is absent; but an
// unmounted volume leaves its mount point on the system's disk, and that is refused untouched.
Attempt<std::string> resolve_test_directory(const HostRoot& root, const StorageJob& test);

}  // namespace dmaready
