#include "probes/host/cgroup.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <string>
#include <string_view>
#include <vector>

#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kDaemonMemory = 64 << 20;
// v1 shows no limit as the largest multiple of a page.
constexpr std::uint64_t kNoMemoryLimit = 1ULL << 62;

// From a line of /proc/self/cgroup, which is ID:CONTROLLERS:PATH. Past memory.high a worker would crawl.
std::vector<std::string> get_memory_limit_files(std::string_view line) {
  line.remove_prefix(line.find(':') + 1);
  const auto colon = line.find(':');
  if (colon == std::string_view::npos) return {};
  const auto controllers = split(line.substr(0, colon), ',');
  std::vector<std::string> files;
  // A container may see its own cgroup as the root, and then has none of the directories in between.
  for (std::filesystem::path group = line.substr(colon + 1);; group = group.parent_path()) {
    if (controllers.empty()) {
      files.push_back(std::format("/sys/fs/cgroup{}/memory.max", group.native()));
      files.push_back(std::format("/sys/fs/cgroup{}/memory.high", group.native()));
    } else if (std::ranges::contains(controllers, "memory")) {
      files.push_back(std::format("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", group.native()));
    }
    if (!group.has_relative_path()) return files;
  }
}

}  // namespace

std::optional<std::uint64_t> get_memory_limit(const HostRoot& own) {
  const std::string memberships = own.read("/proc/self/cgroup").value_or("");
  std::uint64_t tightest = kNoMemoryLimit;
  for (const std::string_view line : split(memberships, '\n')) {
    for (const std::string& file : get_memory_limit_files(line)) {
      tightest = std::min(tightest, own.read_number<std::uint64_t>(file).value_or(kNoMemoryLimit));
    }
  }
  return tightest < kNoMemoryLimit ? std::optional(tightest) : std::nullopt;
}

std::optional<std::uint64_t> compute_memory_allowance(const HostRoot& own) {
  const auto limit = get_memory_limit(own);
  return limit ? std::optional(*limit - std::min(*limit, kDaemonMemory)) : std::nullopt;
}

std::uint64_t read_oom_kills(const HostRoot& own) {
  constexpr std::string_view kKey = "oom_kill ";
  const std::string memberships = own.read("/proc/self/cgroup").value_or("");
  for (const std::string_view membership : split(memberships, '\n')) {
    for (std::filesystem::path file : get_memory_limit_files(membership)) {
      file.replace_filename(file.extension() == ".limit_in_bytes" ? "memory.oom_control" : "memory.events");
      const std::string events = own.read(file.native()).value_or("");
      for (const std::string_view line : split(events, '\n')) {
        if (line.starts_with(kKey)) return parse_number<std::uint64_t>(line.substr(kKey.size())).value_or(0);
      }
    }
  }
  return 0;
}

}  // namespace dmaready
