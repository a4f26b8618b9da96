#include "benchmarks/worker/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <expected>
#include <format>
#include <memory>
#include <vector>

#include "core/base/join.h"

namespace dmaready {

std::string get_version_of_library(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::string file = std::filesystem::canonical(path, ignored).filename();
  constexpr std::string_view kSuffix = ".so.";
  const auto suffix = file.find(kSuffix);
  return suffix != std::string::npos ? file.substr(suffix + kSuffix.size()) : "";
}

std::vector<std::string> list_versions_descending(std::string_view soname,
                                                  std::span<const std::string_view> directories) {
  std::vector<std::string> paths;
  for (const auto directory : directories) {
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, ::globfree);
    if (::glob(std::format("{}/{}", directory, soname).c_str(), 0, nullptr, &found) != 0) continue;
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  // Where the files do not tell their versions, the directories' names may.
  std::ranges::sort(paths, [](const std::string& one, const std::string& other) {
    const int order =
        ::strverscmp(get_version_of_library(one).c_str(), get_version_of_library(other).c_str());
    return (order != 0 ? order : ::strverscmp(one.c_str(), other.c_str())) > 0;
  });
  return paths;
}

Attempt<Library> Library::load(std::span<const std::string_view> sonames,
                               std::span<const std::string_view> directories) {
  std::vector<std::string> paths(sonames.begin(), sonames.end());
  for (const auto soname : sonames) {
    const auto installed = list_versions_descending(soname, directories);
    paths.append_range(installed);
  }
  return load_first(sonames, paths);
}

Attempt<Library> Library::load_first(std::span<const std::string_view> sonames,
                                     std::span<const std::string> paths) {
  std::string message;
  for (const auto& path : paths) {
    if (void* const handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return Library(handle);
    // A library that is there but broken is the more useful thing to report.
    const std::string why = ::dlerror();
    if (message.empty() && !why.starts_with(path + ": cannot open"))
      message = std::format("loading {}: {}", path, why);
  }
  if (message.empty()) message = std::format("{} is not installed", join_strings(sonames, " or "));
  return std::unexpected(Problem{Status::unsupported, Reason::runtime_missing, message});
}

std::filesystem::path Library::get_path() const {
  const link_map* loaded = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0 ? loaded->l_name : "";
}

Attempt<> Library::check_complete() const {
  if (missing_.empty()) return {};
  return std::unexpected(Problem{Status::unsupported, Reason::runtime_missing,
                                 std::format("{} lacks {}", get_path().native(), missing_),
                                 "Install a newer release of it."});
}

void* Library::get_address(const char* symbol) const { return ::dlsym(handle_, symbol); }

}  // namespace dmaready
