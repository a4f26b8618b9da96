#include "benchmarks/storage/latencies.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace dmaready {
namespace {

constexpr double kBucketsPerDoubling = 40;
constexpr std::size_t kLatencyBuckets = 1680;  // up to 2^42 ns, over an hour

}  // namespace

Latencies::Latencies() : buckets_(kLatencyBuckets) {}

void Latencies::add(std::chrono::nanoseconds time) {
  const double bucket = std::log2(std::max(static_cast<double>(time.count()), 1.0)) * kBucketsPerDoubling;
  ++buckets_[std::min(static_cast<std::size_t>(bucket), kLatencyBuckets - 1)];
  ++count_;
}

void Latencies::merge(const Latencies& other) {
  std::ranges::transform(buckets_, other.buckets_, buckets_.begin(), std::plus());
  count_ += other.count_;
}

Seconds Latencies::get_quantile(double fraction) const {
  const auto rank = static_cast<std::uint64_t>(std::ceil(fraction * static_cast<double>(count_)));
  std::size_t bucket = 0;
  for (std::uint64_t observed = buckets_[0]; observed < rank;) observed += buckets_[++bucket];
  return std::chrono::duration<double, std::nano>(
      std::exp2((static_cast<double>(bucket) + 0.5) / kBucketsPerDoubling));
}

}  // namespace dmaready
