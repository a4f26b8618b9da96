#include "benchmarks/worker/loaded_libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstddef>
#include <filesystem>
#include <string_view>

#include <infiniband/verbs.h>

#include "benchmarks/worker/library.h"
#include "core/base/files.h"

namespace dmaready {
namespace {

struct KnownLibrary {
  std::string_view file;
  std::string_view name;
};

constexpr auto kKnownLibraries = std::to_array<KnownLibrary>({
    {"/libamdhip64.so", "HIP"},
    {"/libhsa-runtime64.so", "HSA"},
    {"/libamd_comgr.so", "comgr"},
    {"/libhipfile.so", "hipFile"},
    {"/libcuda.so", "CUDA"},
    {"/libcufile.so", "cuFile"},
    {"/libibverbs.so", "libibverbs"},
});

LoadedLibrary get_library(std::string_view name, const std::filesystem::path& path) {
  return {std::string(name), path.lexically_normal(), get_version_of_library(path), read_file_stamp(path)};
}

int add_loaded_path(dl_phdr_info* object, std::size_t /*size*/, void* paths) {
  static_cast<std::vector<std::string>*>(paths)->emplace_back(object->dlpi_name);
  return 0;
}

}  // namespace

std::vector<LoadedLibrary> LoadedLibraries::collect_new_libraries() {
  std::vector<std::string> paths;
  ::dl_iterate_phdr(add_loaded_path, &paths);
  std::vector<LoadedLibrary> found;
  for (const std::string& path : paths) {
    if (!taken_.insert(path).second) continue;
    for (const auto& [file, name] : kKnownLibraries) {
      if (path.contains(file)) found.push_back(get_library(name, path));
    }
  }
  return found;
}

LoadedLibrary find_verbs_provider(const ibv_context& device) {
  const auto* const function = reinterpret_cast<const void*>(device.ops.post_send);
  Dl_info holder{};
  const std::filesystem::path path = ::dladdr(function, &holder) != 0 ? holder.dli_fname : "";
  // A node can have several, so each is named for its file: libbnxt_re-rdmav34.so, libmlx5.so.1.
  const std::string file = path.filename();
  LoadedLibrary provider = get_library(file.substr(0, file.find_first_of("-.")), path);
  const auto interface = file.find("rdmav");
  if (provider.version.empty() && interface != std::string::npos) {
    provider.version = path.stem().native().substr(interface);
  }
  return provider;
}

}  // namespace dmaready
