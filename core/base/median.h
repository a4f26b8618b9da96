#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace dmaready {

// `values` must not be empty.
inline double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

}  // namespace dmaready
