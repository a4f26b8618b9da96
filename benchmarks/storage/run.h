#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

// Reports on every mode that the test names.
void run_test(const Job& job, const StorageJob& test, Channel& channel);

}  // namespace dmaready
