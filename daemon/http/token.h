#pragma once

#include <string>
#include <string_view>

#include "daemon/config/settings.h"

namespace dmaready {

// The content of --token-file; empty if that is not set.
Result<std::string> read_control_token(const Settings& settings);

// Whether an Authorization header holds this token. None holds an empty one.
bool has_valid_token(std::string_view authorization, const std::string& token);

}  // namespace dmaready
