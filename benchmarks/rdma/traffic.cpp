#include "benchmarks/rdma/traffic.h"

#include <limits>
#include <numeric>

#include "benchmarks/rdma/sampler.h"
#include "benchmarks/rdma/traffic_clock.h"
#include "core/base/result.h"

namespace dmaready {
namespace {

// Coarser completions would blur the windows.
constexpr std::uint64_t kBytesPerCompletion = 4 << 20;
// A run that ends by the clock has to drain its queue, so a slow NIC gets less than the full depth.
constexpr Seconds kMaxQueue{0.05};
constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

// Touches every slot, so that the NIC's page faults and cache misses come before the clock starts.
// Returns a first, low estimate of messages a second.
Attempt<double> send_first_lap(Sender& sender, std::uint64_t depth) {
  const SlotLayout& layout = sender.get_layout();
  const std::uint64_t chain = std::min(depth, Sender::kMaxChainLength);
  const TrafficClock watch;
  for (std::uint64_t sent = 0; sent < layout.compute_slots_in_lap(); sent += chain) {
    for (std::size_t lane = 0; lane < layout.get_lanes(); ++lane) {
      DMAREADY_TRY(sender.post(lane, std::min(chain, layout.compute_slots_in_lap() - sent), false));
    }
    DMAREADY_TRY(sender.drain());
  }
  return static_cast<double>(layout.compute_slots_in_lap() * layout.get_lanes()) /
         watch.get_elapsed().count();
}

std::uint64_t compute_queue_limit(const RdmaJob& job, double messages_per_second) {
  if (job.iterations != 0) return job.depth;
  const double affordable = messages_per_second * kMaxQueue.count() / job.queue_pairs;
  return static_cast<std::uint64_t>(std::min<double>(std::max(affordable, 2.0), job.depth));
}

// Tops up each lane to `limit`, from the messages that it has left to send.
Attempt<> fill_queues(Sender& sender, std::span<std::uint64_t> unsent, std::uint64_t limit) {
  const std::uint64_t chain = std::clamp<std::uint64_t>(
      std::min(limit / 4, kBytesPerCompletion / sender.get_layout().get_message_bytes()), 1,
      Sender::kMaxChainLength);
  for (bool posted = true; std::exchange(posted, false);) {
    for (std::size_t lane = 0; lane < unsent.size(); ++lane) {
      const std::uint64_t count = std::min(chain, unsent[lane]);
      if (count == 0 || sender.count_in_flight(lane) + count > limit) continue;
      unsent[lane] -= count;
      DMAREADY_TRY(sender.post(lane, count, unsent[lane] == 0));
      posted = true;
    }
  }
  return {};
}

Attempt<TrafficResult> measure_bandwidth(Sender& sender, const RdmaJob& job, double first_rate) {
  const bool until_stable = job.iterations == 0 && job.duration == Seconds::zero();
  // A lossy path can take seconds for each message, and must be named before the worker's time is up.
  const bool crawls = until_stable && job.end && first_rate < job.queue_pairs;
  bool open_ended = job.iterations == 0 && !crawls;
  std::vector<std::uint64_t> unsent(job.queue_pairs,
                                    open_ended ? kUnlimited : std::max<std::uint64_t>(job.iterations, 1));
  Sampler sampler;
  std::optional<RateEstimate> settled;
  std::uint64_t completed = 0;
  std::uint64_t limit = compute_queue_limit(job, first_rate);
  double rate = 0;

  const TrafficClock watch;
  DMAREADY_TRY(fill_queues(sender, unsent, limit));
  while (sender.count_in_flight() != 0) {
    const auto arrived = sender.poll();
    DMAREADY_TRY(arrived);
    if (*arrived == 0) {
      sender.sleep_between_polls(
          Seconds(rate > 0 ? static_cast<double>(sender.count_in_flight()) / rate : 0));
      continue;
    }
    const Seconds time = watch.get_elapsed();
    completed += *arrived;
    sampler.record(time, completed, limit * job.queue_pairs);
    rate = static_cast<double>(completed) / time.count();
    limit = compute_queue_limit(job, rate);
    const bool stable = until_stable && sampler.is_stable();
    if (open_ended && (stable || time >= (until_stable ? Sampler::kTimeCap : job.duration))) {
      if (stable) settled = sampler.estimate_steady_rate();
      open_ended = false;
      std::ranges::fill(unsent, 1);
    }
    DMAREADY_TRY(fill_queues(sender, unsent, limit));
  }

  const RateEstimate estimate =
      settled.value_or(until_stable ? sampler.estimate_steady_rate() : sampler.estimate_overall_rate());
  const auto size = static_cast<double>(sender.get_layout().get_message_bytes());
  return TrafficResult{estimate.average * size,
                       {.iterations = completed,
                        .depth_used = static_cast<int>(limit),
                        .messages_per_second = estimate.average,
                        .peak_bytes_per_second = estimate.peak * size,
                        .spread = estimate.spread,
                        .windows = estimate.windows}};
}

Attempt<TrafficResult> measure_latency(Sender& sender, const RdmaJob& job) {
  std::vector<Seconds> times(job.iterations);
  for (Seconds& time : times) {
    const TrafficClock watch;
    for (std::size_t lane = 0; lane < sender.get_layout().get_lanes(); ++lane) {
      DMAREADY_TRY(sender.post(lane, 1, &time == &times.back()));
    }
    while (sender.count_in_flight() != 0) DMAREADY_TRY(sender.poll());
    time = watch.get_elapsed();
  }
  std::ranges::sort(times);
  const Seconds mean = std::accumulate(times.begin(), times.end(), Seconds()) / times.size();
  return TrafficResult{
      static_cast<double>(sender.get_layout().get_message_bytes() * sender.get_layout().get_lanes()) /
          mean.count(),
      {.iterations = times.size(),
       .latency_min = times.front(),
       .latency_median = times[times.size() / 2],
       .latency_mean = mean,
       .latency_p99 = times[times.size() * 99 / 100],
       .latency_max = times.back()}};
}

}  // namespace

Attempt<TrafficResult> measure_traffic(Sender& sender, const RdmaJob& job) {
  const auto first_rate = send_first_lap(sender, job.depth);
  DMAREADY_TRY(first_rate);
  return job.latency ? measure_latency(sender, job) : measure_bandwidth(sender, job, *first_rate);
}

}  // namespace dmaready
