#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/workers/worker.h"

namespace dmaready {

// The processes of one measurement by a reference tool. Each starts as a worker does, so it sees the same GPU
// and library settings, holds the same locks, meets the same deadline and dies with its parent.
class ToolRun {
 public:
  struct Process {
    std::unique_ptr<Child> child;
    std::string command;
    std::string output;
  };

  explicit ToolRun(const WorkerWatch& watch) : watch_(watch), deadline_(BootClock::now() + watch.limit) {}

  // The one whose job names a GPU is the one that may appear on it.
  Result<Process*> start(Job job, const std::vector<std::string>& words);

  // Blocks until the process ends well, or until `enough` if that is given. Anything else is an error.
  Result<> await(Process& process, const std::function<bool()>& enough = {});

  // Ends every process. Tells only of a reason to put the run off, or of a process that would not die.
  WorkerRun finish();

  // After finish(): each command with all that it printed, and the first lines of that alone.
  std::string get_transcript() const;
  std::string get_error_text() const;

 private:
  void handle_output(Process& process, std::string& answer);

  const WorkerWatch& watch_;
  Uptime deadline_;
  int gpu_pid_ = 0;
  std::optional<Deferral> deferral_;
  std::list<Process> processes_;
};

}  // namespace dmaready
