#pragma once

#include "daemon/verdict/report.h"

namespace dmaready {

// Works out each GPU's verdict from the report's findings, then the node's, its one line and its scheduling
// rates.
void add_verdicts(Report& report, const Kinds& kinds, const HostScan& scan);

}  // namespace dmaready
