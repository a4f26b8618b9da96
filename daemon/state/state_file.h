#pragma once

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "daemon/state/state.h"

namespace dmaready {

// The state in a directory, or an empty one if there is none. Changes nothing.
Result<State> read_state(const std::filesystem::path& directory);

// state.json. A problem with it is logged, and never stops the daemon.
class StateFile {
 public:
  explicit StateFile(std::filesystem::path directory);

  // A damaged file is set aside.
  State load() const;
  // Thread-safe. Waits for the write, but only briefly: the disk may hang. A write that fails is tried again.
  void save(const State& state);

 private:
  void write_until_stopped(const std::stop_token& stop);
  Result<> write(const std::string& text) const;

  std::filesystem::path directory_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<std::string> waiting_;
  bool writing_ = false;
  bool slow_ = false;
  std::jthread writer_;
};

}  // namespace dmaready
