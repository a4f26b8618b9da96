#pragma once

// Sizes and durations as people type them.

#include <chrono>
#include <cstdint>
#include <string_view>

#include "core/base/result.h"

namespace dmaready {

// "4096", "64k", "16MiB": K, M, G and T are powers of two, as in fio and perftest; kB, MB, GB of ten.
Result<std::uint64_t> parse_size(std::string_view text);

// "30", "250ms", "15m", "1h30m", "2d"; more than zero. A bare number is seconds.
Result<std::chrono::duration<double>> parse_duration(std::string_view text);

}  // namespace dmaready
