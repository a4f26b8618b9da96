#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

// Reports on every mode that the test names.
void run_loopback(const Job& job, const RdmaJob& test, Channel& channel);

}  // namespace dmaready
