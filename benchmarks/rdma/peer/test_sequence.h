#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

// One end of a run between two dmaready workers. Both ways it tries, in order: to connect, a small write, a
// write of a full packet, host memory and GPU memory. The first rung to fail names the fault.
void run_test_sequence(const Job& job, const RdmaJob& test, Channel& channel);

}  // namespace dmaready
