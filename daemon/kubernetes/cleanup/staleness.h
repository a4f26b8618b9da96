#pragma once

// What the clean-up job does to one Node. Pure.

#include <optional>

#include "core/base/clock.h"
#include "daemon/config/kubernetes.h"
#include "daemon/kubernetes/client/node.h"

namespace dmaready {

struct StalenessRules {
  Seconds stale_after{};    // the age at which a heartbeat is noted
  Seconds confirm_after{};  // how long it must then stay the same
  Gate gate = Gate::labels;
};

inline constexpr const char* kRebootedReason = "NodeRebooted";
inline constexpr const char* kSilentReason = "HeartbeatStopped";

// Withdraws a stale result, notes an old heartbeat, or drops a note that no longer holds.
std::optional<NodeEdit> evaluate_staleness(const NodeView& node, const StalenessRules& rules, Timestamp now);

// Removes every trace of us.
std::optional<NodeEdit> make_removal_edit(const NodeView& node);

}  // namespace dmaready
