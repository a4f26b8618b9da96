// Facts about this process, which no host root changes.
#pragma once

#include <sys/stat.h>

namespace dmaready {

// The kernel gives its first namespaces fixed inode numbers (include/linux/proc_ns.h).
inline bool is_in_other_namespace(const char* link, ino_t first) {
  struct stat status{};
  return ::stat(link, &status) == 0 && status.st_ino != first;
}
inline bool is_in_nested_pid_namespace() { return is_in_other_namespace("/proc/self/ns/pid", 0xEFFFFFFC); }
inline bool is_in_nested_user_namespace() { return is_in_other_namespace("/proc/self/ns/user", 0xEFFFFFFD); }

}  // namespace dmaready
