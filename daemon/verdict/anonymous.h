#pragma once

// What may be told to someone who must not learn whose jobs run on the node.

#include <optional>

#include "daemon/state/history.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// A copy that tells only of "a job", and names no pod, namespace or process. Nothing if there is none to
// hide.
std::optional<Report> redact_job_names(const Report& report);
std::optional<History> redact_job_names(const History& history);

}  // namespace dmaready
