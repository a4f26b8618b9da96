#pragma once

#include <vector>

#include "daemon/plan/task.h"

namespace dmaready {

// A storage test on these GPUs, or on host memory if there are none. The job is given what the scan knows
// about the kernel and the drivers.
Task make_storage_task(const HostScan& scan, const std::vector<Gpu>& gpus, StorageJob job);

}  // namespace dmaready
