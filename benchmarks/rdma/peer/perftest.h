#pragma once

#include "benchmarks/worker/channel.h"

namespace dmaready {

// One end of a run whose other end is ib_write_bw or ib_read_bw, after the two have swapped versions. Nothing
// can be verified: perftest's buffers hold random bytes, and it checks none.
void run_with_perftest(const Job& job, const RdmaJob& test, Channel& channel);

}  // namespace dmaready
