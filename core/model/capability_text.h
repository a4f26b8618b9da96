#pragma once

#include <string_view>

#include "core/model/kinds.h"

namespace dmaready {

// What a capability is in plain words, such as "direct storage I/O". Each can be said to work.
std::string_view format_capability(Capability capability);

}  // namespace dmaready
