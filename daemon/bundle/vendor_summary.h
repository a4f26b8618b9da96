#pragma once

#include <string>
#include <string_view>

#include "daemon/verdict/report.h"

namespace dmaready {

// A snapshot for a reader who has no dmaready: the verdict, every device, versions, and counters that are not
// zero. `why_no_daemon` is empty if the report is the daemon's.
std::string format_vendor_summary(const Report& report, const HostScan& scan, const Kinds& kinds,
                                  std::string_view why_no_daemon);

std::string format_counter_table(const HostScan& scan, bool with_zeros);

}  // namespace dmaready
