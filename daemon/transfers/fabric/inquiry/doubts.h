#pragma once

// Why a port that carries nothing may be sound all the same. `sound` are the witnesses against it: peers that
// fail with it and pass with others. Each gives nothing once its doubt is settled.

#include <optional>

#include "daemon/transfers/fabric/inquiry/round_evidence.h"

namespace dmaready {

// The witnesses may be cut off themselves and pass only with each other, or the whole fabric may be failing
// now and then. `has_room` says that one more witness could still tell something.
std::optional<Decision> doubt_of_witnesses(const RoundEvidence& evidence, const Trials& sound, bool has_room);

// How often the port must fail again with those witnesses. It takes more if its pings speak for it.
std::size_t confirmations_needed(const RoundEvidence& evidence, const Trials& sound);

// The port may be on another rail than its place in the order suggests.
std::optional<Decision> doubt_of_rail_match(const RoundEvidence& evidence, const Trials& sound);

}  // namespace dmaready
