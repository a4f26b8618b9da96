#pragma once

// Whose fault wrong data is. It stands against both ends, unless one has it with more peers than the other.

#include <optional>
#include <string>
#include <vector>

#include "daemon/transfers/fabric/inquiry/round_evidence.h"

namespace dmaready {

// With how many peers data has arrived wrong. A port that has been blamed for it outnumbers any that has not.
std::size_t corrupt_peers(const RoundEvidence& evidence);

// Nothing if there was no wrong data, or it was all the peers' fault.
std::optional<Decision> decide_on_wrong_data(const RoundEvidence& evidence);

// The peers that have it with more than this port does.
std::vector<std::string> corrupting_peers(const RoundEvidence& evidence);

}  // namespace dmaready
