#pragma once

#include <optional>
#include <string>

#include "core/base/clock.h"

namespace dmaready {

class HostRoot;

struct HostProcess {
  std::string name;  // empty where the host root does not show the process
  std::optional<Uptime> began;
  bool exiting = false;  // it has ended, or hangs on its way out
};

HostProcess read_process(const HostRoot& root, int host_pid);

// False if the root's /proc leaves processes out, as a container's own does. Only otherwise has a process
// that is missing from it gone.
bool shows_all_processes(const HostRoot& root);

}  // namespace dmaready
