#include "core/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <expected>
#include <format>

#include "core/base/text.h"

namespace dmaready {

Result<std::string> read_all(const Descriptor& file, std::string_view name, std::size_t limit) {
  std::string text;
  std::array<char, 16384> chunk;
  while (true) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return make_system_error(name);
    if (count == 0) return text;
    if (text.size() + static_cast<std::size_t>(count) > limit) {
      return std::unexpected(Error{std::format("{}: larger than {}", name, format_bytes(limit)), EFBIG});
    }
    text.append(chunk.data(), static_cast<std::size_t>(count));
  }
}

std::string read_file_stamp(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::format("{} {}", status.st_size, status.st_mtim.tv_sec)
                                            : "";
}

Result<std::string> read_file(const std::filesystem::path& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return make_system_error(path.native());
  if (!S_ISREG(status.st_mode)) return make_error("{}: not a regular file", path.native());
  return read_all(file, path.native(), limit);
}

Result<> replace_file(const std::filesystem::path& path, std::string_view text) {
  const auto draft = path.parent_path() / ("." + path.filename().native() + ".new");
  const auto give_up = [&draft] {
    auto error = make_system_error(draft.native());
    ::unlink(draft.c_str());
    return error;
  };
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0644));
  if (!file) return make_system_error(draft.native());
  while (!text.empty()) {
    const ssize_t count = ::write(file.get(), text.data(), text.size());
    if (count < 0) return give_up();
    text.remove_prefix(static_cast<std::size_t>(count));
  }
  if (::fsync(file.get()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0) return give_up();
  // Until its directory is synced, a power loss can undo the rename. EINVAL: this filesystem has no such
  // sync.
  const auto directory_path = path.has_parent_path() ? path.parent_path() : ".";
  const Descriptor directory(::open(directory_path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || (::fsync(directory.get()) != 0 && errno != EINVAL))
    return make_system_error(std::format("syncing {}", directory_path.native()));
  return {};
}

Result<std::unique_ptr<ScratchDirectory>> ScratchDirectory::create_in(
    const std::filesystem::path& directory) {
  std::string name = directory / ".dmaready-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) return make_system_error(directory.native());
  return std::make_unique<ScratchDirectory>(name);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace dmaready
