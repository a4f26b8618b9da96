#pragma once

#include <map>
#include <optional>
#include <string>

namespace dmaready {

class HostRoot;

// What this process sees mounted. It reads only the kernel's table, so a volume that hangs cannot hold it up,
// and it keeps libmount out of the daemon's memory.
class MountPoints {
 public:
  MountPoints() = default;
  explicit MountPoints(const HostRoot& root, const char* table = "/proc/self/mounts");

  // The mount nearest above a directory, such as "xfs /dev/md0 on /data", going by its name alone. Nothing
  // for an automounter's, which comes and goes.
  std::optional<std::string> find_mount_above(const std::string& directory) const;
  std::optional<std::string> find_mount_above_host_path(const std::string& directory) const {
    return find_mount_above(host_root_ + directory);
  }

 private:
  struct MountEntry {
    std::string type;
    std::string source;
  };

  std::string host_root_;
  std::map<std::string, MountEntry> by_target_;
};

}  // namespace dmaready
