#include "benchmarks/storage/scratch_name.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <format>
#include <random>
#include <string_view>

#include "core/base/descriptor.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// The prefix, and then eight hexadecimal digits for the boot and sixteen at random.
constexpr std::string_view kScratchPrefix = ".dmaready-scratch-";
constexpr std::size_t kBootDigits = 8;
constexpr std::size_t kRandomDigits = 16;

constexpr std::chrono::hours kAbandonedFileAge{24};
constexpr std::chrono::seconds kMaxSweep{1};  // a directory of millions must not time the test out

std::string get_boot_prefix() {
  const std::string boot = HostRoot("/").read_value("/proc/sys/kernel/random/boot_id").value_or("");
  return std::format("{}{:0>{}}", kScratchPrefix, boot.substr(0, kBootDigits), kBootDigits);
}

bool is_scratch_name(std::string_view name) {
  return name.size() == kScratchPrefix.size() + kBootDigits + kRandomDigits &&
         name.starts_with(kScratchPrefix) &&
         name.find_first_not_of("0123456789abcdef", kScratchPrefix.size()) == std::string_view::npos;
}

void remove_if_abandoned(const std::filesystem::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != ::geteuid()) return;
  // Another machine's lock may not show here, and an empty file may be about to get its lock.
  const bool lock_tells = path.filename().string().starts_with(get_boot_prefix()) && status.st_size > 0;
  using Clock = std::chrono::system_clock;
  if (!lock_tells && Clock::now() - Clock::from_time_t(status.st_mtime) < kAbandonedFileAge) return;
  const Descriptor file(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return;
  // On a filesystem without locks only age tells.
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && !lock_tells))
    ::unlink(path.c_str());
}

}  // namespace

std::string ScratchName::generate_path(const std::string& directory) {
  std::random_device random;
  return std::format("{}/{}{:0{}x}", directory, get_boot_prefix(),
                     std::uniform_int_distribution<std::uint64_t>()(random), kRandomDigits);
}

ScratchName::~ScratchName() {
  if (!path_.empty()) ::unlink(path_.c_str());
}

void remove_abandoned_scratch_files(const std::string& directory) {
  const auto deadline = std::chrono::steady_clock::now() + kMaxSweep;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end;
       entry != end && std::chrono::steady_clock::now() < deadline; entry.increment(error)) {
    if (is_scratch_name(entry->path().filename().string())) remove_if_abandoned(entry->path());
  }
}

}  // namespace dmaready
