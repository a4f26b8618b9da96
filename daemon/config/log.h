#pragma once

#include <memory>

#include "core/base/names.h"

namespace dmaready {

enum class LogLevel { debug, info, warn, error };
DMAREADY_NAMES(LogLevel, "debug", "info", "warn", "error")

enum class LogFormat { text, json };
DMAREADY_NAMES(LogFormat, "text", "json")

// Points spdlog at standard error. Every message stays on one line, whatever text it quotes.
void start_logging(LogLevel level, LogFormat format);

// While the result lives, a reader that stalls costs log lines, and holds up nothing. Releasing it waits for
// the rest to be written; no other thread may be logging by then.
[[nodiscard]] std::shared_ptr<void> log_in_background();

}  // namespace dmaready
