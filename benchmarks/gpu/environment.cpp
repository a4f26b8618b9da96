#include "benchmarks/gpu/environment.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <format>
#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/gpu/render_filter.h"
#include "core/base/descriptor.h"
#include "core/base/join.h"
#include "probes/host/device_node.h"

namespace dmaready {
namespace {

// The compiler's cache is keyed on the name of TMPDIR, so each worker's directory must go by the same one.
// The descriptor stays open until exit.
std::string make_stable_path(const std::string& directory) {
  constexpr int kAboveInherited = 100;
  const Descriptor opened(::open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const int steady = ::fcntl(opened.get(), F_DUPFD, kAboveInherited);
  return steady >= 0 ? std::format("/proc/self/fd/{}", steady) : directory;
}

// Every partition lies behind the same link, so any that opens will do.
void choose_partition(GpuTarget& gpu) {
  auto& nodes = gpu.render_nodes;
  if (nodes.size() < 2) return;
  const auto usable =
      std::ranges::find_if(nodes, [](const auto& node) { return try_opening(node).has_value(); });
  nodes = {usable != nodes.end() ? *usable : nodes.front()};
}

void select_by_variable(std::span<const GpuTarget> gpus) {
  std::vector<std::string_view> selectors;
  for (const GpuTarget& gpu : gpus) {
    // A list would hide a GPU that has no selector, and HIP also obeys CUDA's variable.
    if (gpu.selector.empty() || gpu.vendor != gpus.front().vendor) return;
    selectors.push_back(gpu.selector);
  }
  ::setenv(gpus.front().vendor == GpuVendor::amd ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES",
           join_strings(selectors, ",").c_str(), 1);
}

}  // namespace

void configure_runtimes(const Job& job) {
  ::setenv("HSA_DISABLE_COREDUMP_ON_EXCEPTION", "1", 1);
  ::setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "0", 1);
  // hipFile writes to whoever connects to its socket, and one who hangs up must not end the test.
  std::signal(SIGPIPE, SIG_IGN);
  // ROCr sets 140 MiB of VRAM aside for the stacks of kernels. Copy kernels have none.
  ::setenv("HSA_SCRATCH_SINGLE_LIMIT", "0", 1);
  // Each copy engine's queue brings a save area as large as a compute queue's. Copies that are timed keep the
  // engines, since a job's would use them.
  if (!measures_gpu_copies(job.test)) ::setenv("HSA_ENABLE_SDMA", "0", 1);
  if (job.private_directory.empty()) return;
  ::setenv("TMPDIR", make_stable_path(job.private_directory).c_str(), 1);
  ::setenv("HOME", job.private_directory.c_str(), 1);
  ::unsetenv("XDG_CACHE_HOME");
  ::setenv("AMD_COMGR_CACHE", "1", 1);
  ::setenv("AMD_COMGR_CACHE_DIR", job.cache_directory.c_str(), 1);
}

void show_only(std::span<GpuTarget> gpus) {
  for (const char* name :
       {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}) {
    ::unsetenv(name);
  }
  if (gpus.empty()) return;
  std::vector<std::string> nodes;
  for (GpuTarget& gpu : gpus) {
    choose_partition(gpu);
    if (!gpu.render_nodes.empty()) nodes.push_back(gpu.render_nodes.front());
  }
  // Behind the filter a selector could only mislead: ROCr numbers the nodes that it can open.
  if (nodes.size() != gpus.size() || !allow_only_render_nodes(nodes)) select_by_variable(gpus);
}

}  // namespace dmaready
