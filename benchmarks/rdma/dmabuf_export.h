#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

// Exports some memory of the job's GPU as a dma-buf.
void run_test(const Job& job, const ExportJob& test, Channel& channel);

}  // namespace dmaready
