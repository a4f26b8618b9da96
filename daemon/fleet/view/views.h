#pragma once

#include <string>

#include "daemon/fleet/fleet.h"

namespace dmaready::fleet {

// Long lists are cut short unless `whole`.
std::string format_fleet(const Fleet& fleet, bool color, bool whole);

// One file, with no script, that loads nothing.
std::string format_fleet_html(const Fleet& fleet);

}  // namespace dmaready::fleet
