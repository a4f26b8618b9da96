#pragma once

#include <mutex>
#include <string>

#include "benchmarks/worker/loaded_libraries.h"
#include "core/protocol/job.h"

namespace dmaready {

// The worker's end of the socket to its parent. With nobody at the other end, the process exits.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  // Thread-safe. A Step or Done is preceded by the libraries that have been loaded since the last.
  void send(const Reply& reply);
  void report_step(std::string what) { send(Step{std::move(what)}); }
  void report_gpu_step(std::string what) { send(Step{std::move(what), true}); }
  void report(Observation observation) { send(std::move(observation)); }

  // Blocks for the answer. One thread at a time.
  Answer ask_daemon(const Question& question);
  // Sends a line to the worker at the other end, and blocks for that one's.
  std::string relay(std::string text);

 private:
  Answer await_answer();
  void write(const Reply& reply) const;

  int descriptor_;
  std::string unread_;
  std::mutex mutex_;
  LoadedLibraries libraries_;
};

}  // namespace dmaready
