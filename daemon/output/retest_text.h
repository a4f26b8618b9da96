#pragma once

#include <string>

#include "daemon/output/style.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// Which GPUs a retest left out, and why. Empty if it ran every test.
std::string format_skipped_tests(const Report& report, const RetestOutcome& retest, Style style);

// What went wrong in the sessions with the peer that was named, a line for each rail.
std::string format_peer_problems(const RetestOutcome& retest, Style style);

}  // namespace dmaready
