#include "daemon/transfers/storage/budget.h"

#include <algorithm>
#include <cmath>

namespace dmaready {

std::uint64_t get_bytes_written_by(const StorageJob& job) {
  const auto writes = static_cast<std::uint64_t>(std::ranges::count_if(job.directions, is_write));
  // Reads need known data, which takes one more pass if no write has left any.
  const std::uint64_t lay_out = writes < job.directions.size() ? 1 : 0;
  return (writes * job.modes.size() + lay_out) * static_cast<std::uint64_t>(job.threads) * job.file_bytes;
}

std::optional<StorageJob> shrink_job(const StorageJob& job, std::uint64_t share, std::uint64_t maximum) {
  constexpr int kMinThreads = 2;
  StorageJob shrunk = job;
  // Files shrink first: a drive needs many requests in flight to show its speed.
  while (get_bytes_written_by(shrunk) > std::min(share, maximum)) {
    if (shrunk.file_bytes > shrunk.block_bytes) {
      shrunk.file_bytes -= shrunk.block_bytes;
    } else if (shrunk.threads > kMinThreads) {
      --shrunk.threads;
    } else {
      break;
    }
  }
  return get_bytes_written_by(shrunk) <= maximum ? std::optional(shrunk) : std::nullopt;
}

StorageJob WriteBudget::make_routine_job(const StorageJob& largest) const {
  const auto rounds = static_cast<std::uint64_t>(std::ceil(std::chrono::days(1) / interval));
  return *shrink_job(largest,
                     daily_bytes / std::max<std::uint64_t>(2 * rounds, 4) / std::max<std::size_t>(gpus, 1),
                     UINT64_MAX);
}

std::optional<StorageJob> WriteBudget::make_job(const StorageJob& routine, RunTrigger occasion,
                                                std::uint64_t left) const {
  constexpr std::uint64_t kRetryDivisor = 8;
  if (occasion == RunTrigger::by_hand) return routine;
  // A doubt takes a test of the usual size to settle, which only the spare half of the budget pays for.
  const bool small = occasion == RunTrigger::after_failure ||
                     (occasion == RunTrigger::after_doubt && left < daily_bytes / 2);
  const std::uint64_t share =
      std::min(get_bytes_written_by(routine), left / 4 / std::max<std::size_t>(gpus, 1));
  return shrink_job(routine, small ? share / kRetryDivisor : share, left);
}

}  // namespace dmaready
