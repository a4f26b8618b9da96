#pragma once

#include <string>

#include "daemon/verdict/report.h"

namespace dmaready {

// Each GPU and each rail, with the names that people know it by. While some fail, only those are listed. With
// `all`, every device is, even a NIC that serves no GPU.
std::string format_device_table(const Report& report, bool all = false);

}  // namespace dmaready
