#pragma once

#include <string>
#include <utility>

namespace dmaready {

// The name of a scratch file, which is removed when this is dropped. A kill leaves it behind, so its owner
// holds an flock on the file from before it has any size, by which remove_abandoned_scratch_files() tells the
// two apart.
class ScratchName {
 public:
  // A path that no file has.
  static std::string generate_path(const std::string& directory);

  ScratchName() = default;
  explicit ScratchName(std::string path) : path_(std::move(path)) {}
  ScratchName(ScratchName&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ScratchName& operator=(ScratchName other) noexcept {
    std::swap(path_, other.path_);
    return *this;
  }
  ~ScratchName();

  const std::string& get_path() const { return path_; }
  explicit operator bool() const { return !path_.empty(); }

 private:
  std::string path_;
};

// Removes the scratch files that this user's killed workers have left in the directory.
void remove_abandoned_scratch_files(const std::string& directory);

}  // namespace dmaready
