#include "daemon/fleet/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <format>
#include <utility>

namespace dmaready::fleet {

ProgressBar::ProgressBar(std::string title, std::size_t total)
    : title_(std::move(title)), total_(total), on_terminal_(::isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::count_node(bool ready) {
  ++done_;
  if (ready) ++ready_;
}

void ProgressBar::draw() {
  constexpr std::size_t kWidth = 24;
  constexpr Seconds kBetweenLines{15};
  const Uptime now = BootClock::now();
  const std::string counts =
      std::format("{} of {} nodes, {} ready, {:.0f} s", done_, total_, ready_, (now - began_).count());
  if (on_terminal_) {
    const std::string bar(kWidth * done_ / std::max<std::size_t>(total_, 1), '#');
    std::fputs(std::format("\r{} [{:-<{}}] {}\x1b[K", title_, bar, kWidth, counts).c_str(), stderr);
  } else if (now - logged_ >= kBetweenLines) {
    logged_ = now;
    std::fputs(std::format("{}: {}\n", title_, counts).c_str(), stderr);
  }
}

}  // namespace dmaready::fleet
