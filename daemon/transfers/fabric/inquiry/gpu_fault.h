#pragma once

// A failure in GPU memory alone may be one GPU's and not the port's. If the loopback shows it too, the
// verdict is left to that: it holds only that GPU, and needs no free peer to see it mended.

#include <optional>

#include "daemon/transfers/fabric/inquiry/round_evidence.h"

namespace dmaready {

// Changes a decision only if it newly condemns the port for such a failure.
Decision after_loopback(Decision decision, const RoundEvidence& evidence);

// For blame that was placed when the loopback could not run.
std::optional<Decision> decide_on_overdue_loopback(const RoundEvidence& evidence);

}  // namespace dmaready
