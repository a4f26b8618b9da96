#pragma once

#include <cstddef>
#include <string>

#include "core/base/clock.h"

namespace dmaready::fleet {

// A bar on standard error, if that is a terminal. Otherwise a line now and then, for a log.
class ProgressBar {
 public:
  ProgressBar(std::string title, std::size_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void count_node(bool ready);
  void draw();

 private:
  std::string title_;
  std::size_t total_;
  std::size_t done_ = 0;
  std::size_t ready_ = 0;
  bool on_terminal_;
  Uptime began_ = BootClock::now();
  Uptime logged_ = began_;
};

}  // namespace dmaready::fleet
