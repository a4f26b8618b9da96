#pragma once

// The JSON that --json prints, --save writes and --compare reads.

#include <string>
#include <string_view>

#include "daemon/fleet/fleet.h"

namespace dmaready::fleet {

std::string serialize_fleet(const Fleet& fleet);

Result<SavedFleet> read_saved_fleet(std::string_view document);

}  // namespace dmaready::fleet
