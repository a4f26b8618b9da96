#pragma once

#include "daemon/cli/acceptance.h"

namespace dmaready {

// Prints the report, saves the bundle, and returns the exit status.
int run_acceptance(const AcceptanceRequest& request, const Settings& settings, const Kinds& kinds);

}  // namespace dmaready
