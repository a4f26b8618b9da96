#pragma once

// The JSON that users read. docs/openapi.yaml describes it.

#include <string>

#include "daemon/state/history.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// Each ends in a line break. `indent` is -1 for a single line.
std::string serialize_report(const Report& report, int indent = -1);
std::string serialize_history(const History& history);

// Reads back what a person is shown of a report, this release's or an older one's.
Result<Report> parse_report(std::string_view text);

}  // namespace dmaready
