#pragma once

#include <cstdint>
#include <vector>

#include "core/base/clock.h"

namespace dmaready {

// Rates are in messages a second.
struct RateEstimate {
  double average = 0;
  double peak = 0;    // the best window
  double spread = 0;  // of the windows behind the measurement: standard deviation over mean
  std::size_t windows = 0;
};

// Cuts a run into windows, and tells when they agree. Times count from the first post.
class Sampler {
 public:
  static constexpr Seconds kWarmUp{0.005};
  static constexpr Seconds kMinWindow{0.005};
  static constexpr Seconds kTimeCap{0.25};

  // `completed` counts from the start. A window lasts until a whole queue of `in_flight` messages has
  // completed, since completions come in bursts.
  void record(Seconds time, std::uint64_t completed, std::uint64_t in_flight);

  bool is_stable() const;

  // First post to last completion, as perftest reckons.
  RateEstimate estimate_overall_rate() const;
  // The stable windows' mean; failing that, the median window, which a stall of this process cannot move.
  RateEstimate estimate_steady_rate() const;

 private:
  struct Mark {
    Seconds time{};
    std::uint64_t completed = 0;
  };

  Mark latest_;
  Mark window_start_;
  std::vector<double> rates_;
};

}  // namespace dmaready
