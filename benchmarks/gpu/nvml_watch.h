#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

// Returns once the job's NVIDIA GPUs and their neighbours are known to be idle, and goes on watching them
// until exit. Whenever one is in use, or may be, it sends a Deferral and ends the process. Both arguments
// must last until exit.
void yield_to_nvidia_jobs(const Job& job, Channel& channel);

}  // namespace dmaready
