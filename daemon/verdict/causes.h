#pragma once

#include "daemon/plan/kind.h"

namespace dmaready {

// Points a failed or slow transfer at the probe finding that best explains it, if any does. Pure.
void add_likely_cause(Finding& transfer, const TestKind& kind, const HostScan& scan);

}  // namespace dmaready
