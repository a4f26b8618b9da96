#pragma once

#include <functional>

#include "benchmarks/worker/channel.h"

namespace dmaready {

// Ties this process to its parent, reads the Job, sets the process up for it and starts watching for other
// users of its GPUs. Then it runs `work`, and exits. Returns an exit status only if there is no job to do.
int receive_job(const std::function<void(const Job&, Channel&)>& work);

}  // namespace dmaready
