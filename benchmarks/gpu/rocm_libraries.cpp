#include "benchmarks/gpu/rocm_libraries.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <format>
#include <string>
#include <vector>

#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr auto kHipSonames = std::to_array<std::string_view>(
    {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"});
// AMD's packages stay outside the loader's path, where a distribution may have put a much older HIP.
constexpr auto kRocmDirectories = std::to_array<std::string_view>(
    {"/opt/rocm/lib", "/opt/rocm/core-*/lib", "/opt/rocm-*/lib", "/usr/lib64", "/usr/lib/*-linux-gnu"});

std::string_view read_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

Attempt<Library> load_from_rocm(std::span<const std::string_view> sonames, std::string_view beside) {
  std::vector<std::string> chosen;
  for (const auto directory : split(read_variable("LD_LIBRARY_PATH"), ':')) chosen.emplace_back(directory);
  if (!beside.empty()) chosen.emplace_back(beside);
  if (const auto prefix = read_variable("ROCM_PATH"); !prefix.empty()) {
    chosen.insert(chosen.end(), {std::format("{}/lib", prefix), std::format("{}/lib64", prefix)});
  }
  std::vector<std::string> paths;
  // A second copy of one that is loaded would not know the first one's memory.
  for (const auto soname : sonames) {
    if (std::string name(soname); ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr)
      paths.push_back(name);
  }
  for (const std::string& directory : chosen) {
    for (const auto soname : sonames) paths.push_back(std::format("{}/{}", directory, soname));
  }
  for (const auto soname : sonames) {
    const auto installed = list_versions_descending(soname, kRocmDirectories);
    paths.append_range(installed);
    paths.emplace_back(soname);
  }
  return Library::load_first(sonames, paths);
}

}  // namespace

Attempt<Library> load_hip() { return load_from_rocm(kHipSonames, ""); }

Attempt<Library> load_rocm_library(std::span<const std::string_view> sonames) {
  // HIP comes first, or this library could bring in another copy of it.
  const auto hip = load_hip();
  return load_from_rocm(sonames, hip ? hip->get_path().parent_path().native() : "");
}

}  // namespace dmaready
