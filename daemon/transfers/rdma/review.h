#pragma once

#include "daemon/plan/kind.h"

namespace dmaready {

// See TestKind::review.
void review_rdma(Findings& findings, const HostScan& scan, const SpeedBaseline& past);

}  // namespace dmaready
