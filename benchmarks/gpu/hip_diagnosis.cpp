#include "benchmarks/gpu/hip_diagnosis.h"

#include <cerrno>
#include <format>
#include <string_view>
#include <vector>

#include "benchmarks/gpu/hip_api.h"
#include "benchmarks/gpu/rocm_libraries.h"
#include "probes/host/device_node.h"

namespace dmaready {
namespace {

// Some builds of HIP load it only as they set a GPU up, so the loader does not miss it.
Attempt<Library> load_compiler() {
  std::vector<std::string_view> sonames = {"libamd_comgr.so.3"};
  const auto hip = load_hip();
  if (hip && !get_version_of_library(hip->get_path()).starts_with('7'))
    sonames.emplace_back("libamd_comgr.so.2");
  return load_rocm_library(sonames);
}

}  // namespace

Problem explain_no_device(const GpuTarget& gpu, const std::string& evidence) {
  const auto with = [&evidence](std::string_view more) { return std::format("{}; {}", evidence, more); };
  std::vector<std::string> nodes = {get_shared_node(GpuVendor::amd)};
  nodes.append_range(gpu.render_nodes);
  for (const std::string& node : nodes) {
    const auto opened = try_opening(node);
    if (opened) continue;
    const auto& [message, code] = opened.error();
    if (code != ENOENT && code != EACCES && code != EPERM)
      return {Status::fail, Reason::gpu_error, with(message)};
    return {Status::fail, Reason::device_not_accessible, with(message),
            "Give this process /dev/kfd and the GPU's /dev/dri/renderD* node."};
  }
  const auto hsa = HsaApi::load();
  if (const int status = hsa && hsa->hsa_init != nullptr ? hsa->hsa_init() : 0) {
    return {Status::fail, Reason::gpu_error,
            with(std::format("its nodes open, but hsa_init gives {:#x}", status))};
  }
  if (const auto compiler = load_compiler(); !compiler) {
    return {Status::unsupported, Reason::runtime_missing, with(compiler.error().message),
            "Install ROCm's libamd_comgr, with which HIP builds its copy kernels."};
  }
  return {Status::fail, Reason::device_not_accessible, evidence, "Use a ROCm that knows this GPU."};
}

}  // namespace dmaready
