#pragma once

// What a rail's sessions prove, or what must be tried next. Pure. docs/fabric.md has the rules in words.

#include "daemon/transfers/fabric/inquiry/round_evidence.h"

namespace dmaready {

// It never wants what is in `unmet`.
Decision decide(const RoundEvidence& evidence);

}  // namespace dmaready
