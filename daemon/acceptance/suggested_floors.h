#pragma once

#include <string>

#include "daemon/verdict/report.h"

namespace dmaready {

// Lines for the config file, from the measurements of a check. Comments say what each rests on, or why it is
// absent.
std::string suggest_floors(const Report& report);

}  // namespace dmaready
