#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/clock.h"

namespace dmaready {

// `first` after one failure, doubled by each further one, and never more than `limit`. With none, `limit`.
inline Seconds compute_retry_delay(int failure_count, Seconds first, Seconds limit) {
  return failure_count == 0 ? limit : std::min(limit, first * std::exp2(failure_count - 1));
}

}  // namespace dmaready
