#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/base/descriptor.h"
#include "core/base/files.h"
#include "core/base/result.h"
#include "core/base/text.h"

namespace dmaready {

// The host's files, seen through --host-root. Paths are the host's own ("/sys/class/infiniband"), and
// symbolic links, absolute ones too, resolve inside the root. Only regular files and directories are ever
// opened. Errors carry the host path and errno.
//
// It remembers the directories it has resolved, so make one for each pass. Not thread-safe. A read can block
// for as long as a driver does.
class HostRoot {
 public:
  static constexpr std::size_t kSmallFile = 1 << 20;

  // Called with each existing path that is looked at, its parents already resolved, and its file type.
  // When the path is opened or listed it is called again, with S_IRUSR added to the type.
  using Observer = std::function<void(const std::string& path, mode_t type)>;

  explicit HostRoot(std::string directory, Observer observer = {});

  struct Entry {
    std::string path;  // with no link left in it
    mode_t type;       // S_IFREG, S_IFDIR, ...
  };
  Result<Entry> resolve(std::string_view path) const;
  bool exists(std::string_view path) const { return resolve(path).has_value(); }

  // A link's own text, such as "../../bus/pci/drivers/amdgpu". Its target need not exist.
  Result<std::string> read_link_text(std::string_view path) const;

  // The names in a directory, sorted.
  Result<std::vector<std::string>> list(std::string_view path) const;

  // `type` is S_IFREG or S_IFDIR.
  Result<Descriptor> open(std::string_view path, mode_t type) const;

  // A whole file; EFBIG past `limit` bytes.
  Result<std::string> read(std::string_view path, std::size_t limit = kSmallFile) const;

  // A one-value file, trimmed; nothing if it cannot be read or parsed.
  std::optional<std::string> read_value(std::string_view path) const;
  template <class T>
  std::optional<T> read_number(std::string_view path, int base = 10) const {
    const auto text = read_value(path);
    return text ? parse_number<T>(*text, base) : std::nullopt;
  }

  // Where this process finds a resolved path.
  std::string locate(std::string_view resolved) const { return directory_ + std::string(resolved); }

 private:
  Result<Entry> walk(std::string start, std::string_view path, int& links_left) const;

  std::string directory_;  // no trailing slash, so empty for "/"
  Observer observer_;
  mutable std::unordered_map<std::string, std::string> directories_;
};

}  // namespace dmaready
