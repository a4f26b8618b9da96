#pragma once

#include <string>

#include "daemon/verdict/report.h"

namespace dmaready {

// Prometheus text. A series with no verified value is absent.
std::string format_metrics(const Report& report, const Kinds& kinds);

}  // namespace dmaready
