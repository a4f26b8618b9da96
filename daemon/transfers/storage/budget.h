#pragma once

// Sizes scheduled tests so that they cannot wear a drive out.

#include <cstdint>
#include <optional>

#include "core/protocol/storage_job.h"
#include "daemon/plan/kind.h"

namespace dmaready {

// The most that a job without a duration can write.
std::uint64_t get_bytes_written_by(const StorageJob& job);

// The job, shrunk to write about `share` and no more than `most`. A share too small for any useful test is
// raised; nothing if even the smallest does not fit.
std::optional<StorageJob> shrink_job(const StorageJob& job, std::uint64_t share, std::uint64_t most);

struct WriteBudget {
  std::uint64_t daily_bytes = 0;  // for each volume
  Seconds interval{};
  std::size_t gpus = 0;

  // A day of routine tests takes half of the budget.
  StorageJob make_routine_job(const StorageJob& largest) const;
  // Retries of a failure are far smaller, and all tests shrink as `left` runs low, so that some is left to
  // see a repair.
  std::optional<StorageJob> make_job(const StorageJob& routine, RunTrigger occasion,
                                     std::uint64_t left) const;
};

}  // namespace dmaready
