#pragma once

#include "daemon/plan/kind.h"

namespace dmaready {

// Every kind of test, in the order of the report.
Kinds make_all_kinds();

}  // namespace dmaready
