#pragma once

#include <string>
#include <string_view>

#include "core/model/inventory.h"
#include "daemon/output/style.h"

namespace dmaready {

// The document of /v1/history for a person: what happened, oldest first, and then the measurements. The
// inventory only names the devices, and may be empty.
Result<std::string> format_history(std::string_view json, const Inventory& inventory, Style style);

}  // namespace dmaready
