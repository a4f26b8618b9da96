#include "benchmarks/rdma/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace dmaready {
namespace {

constexpr std::size_t kAgreeingWindows = 4;
constexpr double kStableSpread = 0.015;

double compute_mean_rate(std::span<const double> rates) {
  return std::accumulate(rates.begin(), rates.end(), 0.0) / static_cast<double>(rates.size());
}

double compute_spread(std::span<const double> rates) {
  if (rates.size() < 2) return 0;
  const double mean = compute_mean_rate(rates);
  double squares = 0;
  for (const double rate : rates) squares += (rate - mean) * (rate - mean);
  return std::sqrt(squares / static_cast<double>(rates.size() - 1)) / mean;
}

}  // namespace

void Sampler::record(Seconds time, std::uint64_t completed, std::uint64_t in_flight) {
  latest_ = {time, completed};
  if (time < kWarmUp) return;
  if (window_start_.completed != 0) {
    const Seconds length = time - window_start_.time;
    const std::uint64_t messages = completed - window_start_.completed;
    if (length < kMinWindow || messages < in_flight) return;
    rates_.push_back(static_cast<double>(messages) / length.count());
  }
  window_start_ = latest_;
}

bool Sampler::is_stable() const {
  return rates_.size() >= kAgreeingWindows &&
         compute_spread(std::span(rates_).last(kAgreeingWindows)) <= kStableSpread;
}

RateEstimate Sampler::estimate_overall_rate() const {
  const double average = static_cast<double>(latest_.completed) / latest_.time.count();
  const double peak = std::accumulate(rates_.begin(), rates_.end(), average, std::ranges::max);
  return {average, peak, compute_spread(rates_), rates_.size()};
}

RateEstimate Sampler::estimate_steady_rate() const {
  RateEstimate estimate = estimate_overall_rate();
  if (is_stable()) {
    const auto agreeing = std::span(rates_).last(kAgreeingWindows);
    estimate.average = compute_mean_rate(agreeing);
    estimate.spread = compute_spread(agreeing);
  } else if (rates_.size() > kAgreeingWindows) {
    std::vector<double> sorted = rates_;
    std::ranges::sort(sorted);
    estimate.average = std::midpoint(sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
  }
  return estimate;
}

}  // namespace dmaready
