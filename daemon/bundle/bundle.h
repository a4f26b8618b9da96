#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/base/result.h"

namespace dmaready {

// A tree of files in memory, to be saved as a gzipped tar. Paths are relative to its root, and each entry
// brings the directories above it. Nothing is added in place of an entry, or beneath a file or a link, so
// unpacking never writes through a link.
class Bundle {
 public:
  void add_directory(const std::filesystem::path& path) { add(path, {Type::directory}); }
  void add_file(const std::filesystem::path& path, std::string text) {
    add(path, {Type::regular, std::move(text)});
  }
  void add_link(const std::filesystem::path& path, std::string target) {
    add(path, {Type::symlink, std::move(target)});
  }

  // The bytes of the archive.
  Result<std::string> pack() const;

  // The file appears whole or not at all.
  Result<> save(const std::filesystem::path& file) const;

 private:
  using Type = std::filesystem::file_type;
  struct Entry {
    Type type;
    std::string text;  // a file's contents, or a link's target
  };

  void add(const std::filesystem::path& path, Entry&& entry);

  std::map<std::filesystem::path, Entry> entries_{{".", {Type::directory}}};
};

// Whether a bundle could be saved there. An error is bad usage.
Result<> check_archive_path(const std::filesystem::path& file);

}  // namespace dmaready
