#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// `dmaready-pod-resources SOCKET [OWN_POD]` asks the kubelet and prints its answer, if that is whole. It is a
// program of its own, so that gRPC stays out of the daemon's memory. It fails with one line on standard
// error.
inline constexpr std::string_view kPodResourcesName = "dmaready-pod-resources";

// The answer has a line for each allocated device: NAMESPACE/POD, the resource or DRA driver, and the
// device's ID, with tabs between them. This line ends it, so that a cut answer is not taken for an idle node.
inline constexpr std::string_view kEndOfAllocations = "end";

// Reads that answer: which pod has been given this GPU or a partition of it.
// Nothing means none. A device that cannot be placed may be this one, so it counts.
std::optional<Problem> find_pod_holding(const HostRoot& root, const Gpu& gpu, std::string_view answer);

}  // namespace dmaready
