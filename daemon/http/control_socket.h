#pragma once

#include <fcntl.h>

#include <filesystem>
#include <format>
#include <string>
#include <string_view>

#include "core/base/descriptor.h"
#include "core/base/result.h"

namespace dmaready {

// A socket in a state directory.
class ControlSocket {
 public:
  static constexpr const char* kForOwner = "control.sock";
  static constexpr const char* kForReaders = "status.sock";

  explicit ControlSocket(const std::filesystem::path& state_dir, const char* name = kForOwner)
      : directory_(::open(state_dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
        name_(name),
        shown_(state_dir / name) {}

  // A socket's path holds 107 bytes, so it is reached through the open directory.
  std::string get_path() const {
    return directory_ ? std::format("/proc/self/fd/{}/{}", directory_.get(), name_) : shown_;
  }
  const std::string& get_display_path() const { return shown_; }
  const Descriptor& get_directory() const { return directory_; }

 private:
  Descriptor directory_;
  const char* name_;
  std::string shown_;
};

// Asks the daemon that uses this state directory, and waits for the body of its reply. A refusal is an error,
// whose code is EINVAL if the request itself was wrong. Any user may GET.
Result<std::string> ask_daemon(const std::filesystem::path& state_dir, std::string_view method,
                               std::string_view target, std::string body = {});

}  // namespace dmaready
