#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/descriptor.h"
#include "core/base/result.h"

namespace dmaready {

// The rest of an open file; EFBIG past `limit` bytes. `name` is for the error.
Result<std::string> read_all(const Descriptor& file, std::string_view name, std::size_t limit);

// Changes when the file is replaced; empty if it is absent.
std::string read_file_stamp(const std::filesystem::path& path);

// One of our own files, not the host's. Refuses anything but a regular file of at most `limit` bytes.
Result<std::string> read_file(const std::filesystem::path& path, std::size_t limit);

// Readers, and a crash at any moment, see the old text or the new. It goes through a dot-file beside `path`.
Result<> replace_file(const std::filesystem::path& path, std::string_view text);

// A new directory, removed with all that it holds.
class ScratchDirectory {
 public:
  static Result<std::unique_ptr<ScratchDirectory>> create_in(const std::filesystem::path& directory);

  explicit ScratchDirectory(std::filesystem::path made) : path(std::move(made)) {}
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::filesystem::path path;
};

}  // namespace dmaready
