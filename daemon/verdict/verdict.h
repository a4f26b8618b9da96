#pragma once

#include "daemon/verdict/current_findings.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// The node's answer, as a pure function of what was found and of the time.
Report evaluate(const VerdictInput& situation);

// The same for transfers that were just run and belong to no schedule. They are all that the report shows.
Report evaluate_transfers(const Settings& settings, const Kinds& kinds, const HostScan& scan,
                          Findings transfers, Timestamp now);

// What the history follows, to tell what changed and when.
Properties get_facts(const Report& report, const std::vector<Task>& tasks, const NodeMemory& memory);

}  // namespace dmaready
