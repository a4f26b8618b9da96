#include "benchmarks/gpu/nvml_api.h"

#include "benchmarks/gpu/cuda_api.h"
#include "benchmarks/worker/library.h"
#include "core/base/result.h"

namespace dmaready {

Attempt<NvmlApi> NvmlApi::load() {
  auto library = Library::load(std::to_array<std::string_view>({"libnvidia-ml.so.1"}), kNvidiaDirectories);
  DMAREADY_TRY(library);
  NvmlApi api{};
  library->require("nvmlInit_v2", api.nvmlInit_v2);
  library->require("nvmlErrorString", api.nvmlErrorString);
  library->require("nvmlDeviceGetHandleByPciBusId_v2", api.nvmlDeviceGetHandleByPciBusId_v2);
  library->require("nvmlDeviceGetComputeRunningProcesses_v3", api.nvmlDeviceGetComputeRunningProcesses_v3);
  library->require("nvmlDeviceGetGraphicsRunningProcesses_v3", api.nvmlDeviceGetGraphicsRunningProcesses_v3);
  library->require("nvmlDeviceGetProcessUtilization", api.nvmlDeviceGetProcessUtilization);
  library->require("nvmlDeviceGetMemoryInfo_v2", api.nvmlDeviceGetMemoryInfo_v2);
  DMAREADY_TRY(library->check_complete());
  return api;
}

}  // namespace dmaready
