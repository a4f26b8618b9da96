#pragma once

#include <memory>

#include "core/protocol/rdma_job.h"
#include "daemon/plan/bench.h"

namespace dmaready {

// `addressing` holds the settings by the time that it plans, and must outlive it.
std::unique_ptr<Bench> make_rdma_bench(const RdmaAddressing& addressing);

}  // namespace dmaready
