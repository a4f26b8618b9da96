#pragma once

#include "daemon/plan/kind.h"

namespace dmaready {

// See TestKind::judge.
Evaluation evaluate_rdma(Capability capability, const Evidence& gpu, const Evidence& node);

// The slower direction of each pair's best mode, at its lowest over the pairs, and no more than any port
// carries.
std::optional<double> compute_slowest_rdma_rate(const Evidence& node, const HostScan& scan);

}  // namespace dmaready
