#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;
struct Hardware;
struct Topology;

// The few signs of a scan that are cheap enough to read twice a second. Its paths are already resolved.
class Watch {
 public:
  Watch() = default;
  Watch(const HostRoot& root, const Hardware& hardware, const Topology& topology);

  bool has_changed(const HostRoot& root) const;

 private:
  struct WatchedGpu {
    std::string entry;  // in /sys/bus/pci/devices
    bool listed = false;
    std::string power_status;  // empty if the GPU has no such file; likewise the next
    std::string config;
    bool off_the_bus = false;
  };
  struct WatchedPort {
    std::string file;
    std::string state;
  };

  std::vector<WatchedGpu> gpus_;
  std::vector<WatchedPort> ports_;
  std::vector<std::string> absent_nics_;  // the directories in which their RDMA devices would appear
};

}  // namespace dmaready
