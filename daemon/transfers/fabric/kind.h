#pragma once

#include <memory>

#include "daemon/plan/kind.h"
#include "daemon/transfers/fabric/settings.h"

namespace dmaready {

// Those that carry the timed writes.
inline constexpr int kFabricQueuePairs = 4;

// Each rail against the same rail of other nodes. It shares the addressing and the failing floor of `rdma`.
std::shared_ptr<TestKind> make_fabric_kind(std::shared_ptr<const TestKind> rdma);

const FabricSettings& get_fabric_settings(const Kinds& kinds);

}  // namespace dmaready
