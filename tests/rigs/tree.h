#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "probes/host/host_root.h"

namespace dmaready {

// A temporary directory to build a host root in. Paths are the host's own.
class Tree {
 public:
  Tree() : path_((std::filesystem::temp_directory_path() / "dmaready-XXXXXX").native()) {
    if (::mkdtemp(path_.data()) == nullptr) std::abort();
  }
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  HostRoot root() const { return HostRoot(path_); }

  void write(std::string_view file, std::string_view text) const {
    remove(file);  // truncating a file would make ext4 wait for the disk
    std::ofstream(with_parents(file), std::ios::binary) << text;
  }
  void link(std::string_view name, std::string_view target) const {
    std::filesystem::create_symlink(target, with_parents(name));
  }
  void make_directory(std::string_view name) const {
    std::filesystem::create_directories(with_parents(name));
  }
  void remove(std::string_view name) const { std::filesystem::remove_all(path_ + std::string(name)); }

 private:
  std::filesystem::path with_parents(std::string_view name) const {
    std::filesystem::path full = path_ + std::string(name);
    std::filesystem::create_directories(full.parent_path());
    return full;
  }

  std::string path_;
};

}  // namespace dmaready
