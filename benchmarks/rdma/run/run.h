#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

void run_test(const Job& job, const RdmaJob& test, Channel& channel);

}  // namespace dmaready
