#pragma once

#include "benchmarks/rdma/sender.h"
#include "core/model/rdma.h"

namespace dmaready {

struct TrafficResult {
  double bytes_per_second = 0;
  RdmaDetails figures;
};

// Warms up, then times bandwidth or latency as the job asks. Every slot of the layout has then been sent.
Attempt<TrafficResult> measure_traffic(Sender& sender, const RdmaJob& job);

}  // namespace dmaready
