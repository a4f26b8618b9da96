#pragma once

#include <string>
#include <string_view>

#include "daemon/state/state.h"

namespace dmaready {

inline constexpr int kStateVersion = 2;

std::string encode_state(const State& state);

// Reads any version, later ones too. An entry that it cannot understand goes into State::unread, and costs no
// other.
Result<State> decode_state(std::string_view text);

// A document of version 1, in the shape of version 2.
Json migrate_from_version_1(const Json& old);

}  // namespace dmaready
