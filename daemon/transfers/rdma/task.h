#pragma once

#include "daemon/plan/task.h"

namespace dmaready {

// The loopback test of a pair; its `test` is an RdmaJob with the scheduled shape.
Task make_rdma_task(const HostScan& scan, const Pair& pair, const RdmaAddressing& addressing);

// The same on host memory alone.
Task make_host_rdma_task(const HostScan& scan, const NicPort& port, const RdmaAddressing& addressing);

// What a GPU with no NIC can do.
Task make_export_task(const HostScan& scan, const Gpu& gpu);

}  // namespace dmaready
