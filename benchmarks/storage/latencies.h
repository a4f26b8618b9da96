#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "core/base/clock.h"

namespace dmaready {

// A histogram of request times, true to 1%.
class Latencies {
 public:
  Latencies();

  void add(std::chrono::nanoseconds time);
  void merge(const Latencies& other);

  std::uint64_t get_count() const { return count_; }
  // The time that this fraction of requests kept within.
  Seconds get_quantile(double fraction) const;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
};

}  // namespace dmaready
