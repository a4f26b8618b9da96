#include "daemon/workers/worker_directories.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdint>
#include <cstdlib>
#include <expected>
#include <format>
#include <string>
#include <string_view>

#include "core/base/join.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWorkerDirectoryPrefix = "dmaready-worker-";
constexpr std::uint64_t kCompilerMemory = 56 << 20;  // for eight at once

// Anyone can make a name in these places, so trust only a real directory that is closed to everyone else.
Descriptor open_own_directory(const fs::path& path) {
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  const bool own = ::fstat(directory.get(), &status) == 0 && status.st_uid == ::geteuid();
  return own && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 ? std::move(directory) : Descriptor();
}

// The kernel drops the lock however its holder ends.
Descriptor lock_own_directory(const fs::path& path) {
  Descriptor directory = open_own_directory(path);
  const bool locked = directory && ::flock(directory.get(), LOCK_EX | LOCK_NB) == 0;
  return locked && ::access(path.c_str(), F_OK) == 0 ? std::move(directory) : Descriptor();
}

void remove_abandoned_directories(const fs::path& location) {
  std::error_code error;
  for (fs::directory_iterator entry(location, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().native().starts_with(kWorkerDirectoryPrefix)) continue;
    if (const Descriptor lock = lock_own_directory(entry->path())) fs::remove_all(entry->path(), error);
  }
}

}  // namespace

std::vector<fs::path> WorkerDirectories::get_default_locations() {
  std::vector<fs::path> places = {"/var/tmp", "/tmp", "/dev/shm"};
  if (const char* const inherited = std::getenv("TMPDIR")) places.emplace_back(inherited);
  return places;
}

Result<WorkerDirectories> WorkerDirectories::make(const std::vector<fs::path>& places) {
  std::vector<std::string> refusals;
  for (const fs::path& location : places) {
    remove_abandoned_directories(location);
    auto directories = make_in(location);
    if (directories) return directories;
    refusals.push_back(directories.error().message);
  }
  return make_error("{}", join_strings(refusals, "; "));
}

Result<WorkerDirectories> WorkerDirectories::make_in(const fs::path& location) {
  std::error_code error;
  const auto room = fs::space(location, error).available;
  if (error) return make_system_error(location.native(), error.value());
  if (room < kCompilerMemory) return make_error("{}: only {} free", location.native(), format_bytes(room));

  WorkerDirectories directories;
  // Until it is locked, another parent may take a new directory for an abandoned one.
  for (int attempt = 0; attempt < 8 && !directories.lock_; ++attempt) {
    std::string name = location / std::format("{}XXXXXX", kWorkerDirectoryPrefix);
    if (::mkdtemp(name.data()) == nullptr) return make_system_error(location.native());
    directories.directory_ = std::make_unique<ScratchDirectory>(name);
    directories.lock_ = lock_own_directory(name);
  }
  if (!directories.lock_) return make_error("{}: cannot create a private directory there", location.native());

  directories.cache_ = location / std::format("dmaready-cache-{}", ::geteuid());
  ::mkdir(directories.cache_.c_str(), S_IRWXU);
  if (!open_own_directory(directories.cache_)) directories.cache_ = directories.get_private_directory();
  return directories;
}

Attempt<std::optional<WorkerDirectories>> assign_directories(Job& job) {
  if (job.gpus.empty()) return std::nullopt;
  auto directories = WorkerDirectories::make();
  if (!directories && job.gpus.front().vendor != GpuVendor::amd) return std::nullopt;
  if (!directories) {
    return std::unexpected(Problem{
        Status::unknown, Reason::worker_not_started,
        "HIP's compiler has nowhere to write: " + directories.error().message,
        std::format("Give this process a writable /tmp with {} free.", format_bytes(kCompilerMemory))});
  }
  job.private_directory = directories->get_private_directory();
  job.cache_directory = directories->get_cache_directory();
  return std::move(*directories);
}

}  // namespace dmaready
