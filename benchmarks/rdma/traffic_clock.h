#pragma once

#include <chrono>

#include "core/base/clock.h"

namespace dmaready {

class TrafficClock {
 public:
  Seconds get_elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace dmaready
