#pragma once

#include "daemon/verdict/report.h"

namespace dmaready {

// What the daemon logs as it runs: each result, and each change. A steady node says little.
void log_round(const TestKind& kind, const Task& task, const Round& round);
void log_changes(const Report& before, const Report& after);

}  // namespace dmaready
