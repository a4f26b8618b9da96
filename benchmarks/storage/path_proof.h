#pragma once

// Tells whether I/O that the library was forbidden to bounce really went direct.

#include <optional>

#include "benchmarks/storage/lane.h"

namespace dmaready {

using PathCounts = std::optional<StorageLibrary::Paths>;

// Two small reads before any bulk I/O through hipFile, whose fallback has reset GPUs: an aligned one must go
// direct, and a misaligned one, which only the fallback could serve, must fail.
Attempt<> try_hipfile_path(const StorageLibrary& library, Lane& lane, std::size_t block_bytes);

// Judges the requests made between two readings of the counters: yes, or unknown if the counters missed
// them. Any that bounced are storage_bounced.
Attempt<Tristate> evaluate_path(const StorageLibrary& library, const PathCounts& before,
                                const PathCounts& after);

}  // namespace dmaready
