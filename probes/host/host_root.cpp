#include "probes/host/host_root.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <expected>
#include <format>
#include <memory>

namespace dmaready {
namespace {

constexpr int kMaxLinks = 40;  // the kernel's own limit
constexpr std::size_t kMaxDirectoryEntries = 1 << 20;

Result<std::string> read_link(const std::string& located) {
  std::array<char, PATH_MAX> text;
  const ssize_t length = ::readlink(located.c_str(), text.data(), text.size());
  if (length < 0) return make_system_error(located);
  return std::string(text.data(), static_cast<std::size_t>(length));
}

}  // namespace

HostRoot::HostRoot(std::string directory, Observer observer)
    : directory_(std::move(directory)), observer_(std::move(observer)) {
  while (directory_.ends_with('/')) directory_.pop_back();
}

// Done by hand because openat2(RESOLVE_IN_ROOT) is missing from kernels we must run on, and does not tell
// which links it crossed.
Result<HostRoot::Entry> HostRoot::walk(std::string start, std::string_view path, int& links_left) const {
  Entry at{path.starts_with('/') ? std::string() : std::move(start), S_IFDIR};
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (name.empty() || name == ".") continue;
    if (at.type != S_IFDIR) return make_system_error(at.path, ENOTDIR);
    if (name == "..") {
      if (!at.path.empty()) at.path.erase(at.path.rfind('/'));
      continue;
    }
    const std::string child = at.path + '/' + std::string(name);
    if (const auto known = directories_.find(child); known != directories_.end()) {
      at.path = known->second;
      continue;
    }
    struct stat status{};
    if (::lstat(locate(child).c_str(), &status) != 0) return make_system_error(child);
    if (observer_) observer_(child, status.st_mode & S_IFMT);
    if (S_ISLNK(status.st_mode)) {
      if (--links_left < 0) return make_system_error(child, ELOOP);
      const auto text = read_link(locate(child));
      DMAREADY_TRY(text);
      auto target = walk(at.path, *text, links_left);
      DMAREADY_TRY(target);
      at = std::move(*target);
    } else {
      at = {child, status.st_mode & S_IFMT};
    }
    if (at.type == S_IFDIR) directories_.emplace(child, at.path);
  }
  return at;
}

Result<HostRoot::Entry> HostRoot::resolve(std::string_view path) const {
  int links_left = kMaxLinks;
  auto entry = walk({}, path, links_left);
  if (!entry) return make_system_error(path, entry.error().code);
  if (entry->path.empty()) entry->path = "/";
  return entry;
}

Result<std::string> HostRoot::read_link_text(std::string_view path) const {
  const auto slash = path.rfind('/');
  const auto parent = resolve(path.substr(0, slash));
  DMAREADY_TRY(parent);
  const std::string link = (parent->path == "/" ? "" : parent->path) + std::string(path.substr(slash));
  auto text = read_link(locate(link));
  if (!text) return make_system_error(path, text.error().code);
  if (observer_) observer_(link, S_IFLNK);
  return text;
}

Result<Descriptor> HostRoot::open(std::string_view path, mode_t type) const {
  const auto entry = resolve(path);
  DMAREADY_TRY(entry);
  if (entry->type != type) {
    const char* const requested = type == S_IFDIR ? "directory" : "regular file";
    return std::unexpected(Error{std::format("{}: not a {}", path, requested), EINVAL});
  }
  if (observer_) observer_(entry->path, type | S_IRUSR);
  Descriptor file(::open(locate(entry->path).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file) return make_system_error(path);
  return file;
}

Result<std::vector<std::string>> HostRoot::list(std::string_view path) const {
  const auto entry = resolve(path);
  DMAREADY_TRY(entry);
  if (observer_ && entry->type == S_IFDIR) observer_(entry->path, S_IFDIR | S_IRUSR);
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(locate(entry->path).c_str()), ::closedir);
  if (!directory) return make_system_error(path);
  std::vector<std::string> names;
  while (const dirent* item = ::readdir(directory.get())) {
    const std::string_view name = item->d_name;
    if (name == "." || name == "..") continue;
    if (names.size() == kMaxDirectoryEntries) return make_system_error(path, EFBIG);
    names.emplace_back(name);
    // A snapshot has to list the same names.
    if (observer_) exists(entry->path + '/' + names.back());
  }
  std::ranges::sort(names);
  return names;
}

Result<std::string> HostRoot::read(std::string_view path, std::size_t limit) const {
  const auto file = open(path, S_IFREG);
  DMAREADY_TRY(file);
  return read_all(*file, path, limit);
}

std::optional<std::string> HostRoot::read_value(std::string_view path) const {
  const auto text = read(path);
  return text ? std::optional<std::string>(trim(*text)) : std::nullopt;
}

}  // namespace dmaready
