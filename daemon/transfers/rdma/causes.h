#pragma once

#include <vector>

#include "core/model/finding.h"

namespace dmaready {

// See TestKind::suspects.
std::vector<Reason> find_rdma_suspects(const Finding& transfer);

}  // namespace dmaready
