#include "benchmarks/storage/data_volume.h"

#include <sys/stat.h>

#include <cerrno>
#include <expected>
#include <filesystem>
#include <format>
#include <optional>

#include "benchmarks/storage/transfer.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

std::optional<dev_t> find_filesystem_under(const HostRoot& root, const std::string& path) {
  const auto entry = root.resolve(path);
  struct stat status{};
  // The dot has an automounter mount the volume.
  if (!entry || ::stat(root.locate(entry->path + "/.").c_str(), &status) != 0) return std::nullopt;
  return status.st_dev;
}

}  // namespace

Attempt<std::string> resolve_test_directory(const HostRoot& root, const StorageJob& test) {
  const std::string& directory = test.directory;
  if (!test.on_data_volume) return directory;
  const auto requested = std::filesystem::path(directory).lexically_normal();
  auto existing = requested;
  auto entry = root.resolve(existing.native());
  while (!entry && entry.error().code == ENOENT && existing.has_relative_path()) {
    existing = existing.parent_path();
    entry = root.resolve(existing.native());
  }
  if (!entry) return std::unexpected(make_volume_problem(directory, entry.error().code));

  const auto filesystem = find_filesystem_under(root, entry->path);
  // On an image-based host, the mount points are under /var.
  for (const char* system : {"/", "/var"}) {
    if (!filesystem || filesystem != find_filesystem_under(root, system)) continue;
    return std::unexpected(
        Problem{Status::fail, Reason::volume_not_mounted,
                std::format("{} is on the filesystem of the host's {}", directory, system)});
  }

  const auto located = (root.locate(entry->path) / requested.lexically_relative(existing)).lexically_normal();
  std::error_code error;
  std::filesystem::create_directories(located, error);
  if (error) return std::unexpected(make_volume_problem("creating " + directory, error.value()));
  return located.native();
}

}  // namespace dmaready
