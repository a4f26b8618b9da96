#include "benchmarks/gpu/cuda_api.h"

#include "benchmarks/worker/library.h"
#include "core/base/result.h"

namespace dmaready {

Attempt<CudaApi> CudaApi::load() {
  auto library = Library::load(std::to_array<std::string_view>({"libcuda.so.1"}), kNvidiaDirectories);
  DMAREADY_TRY(library);
  CudaApi api{};
  library->require("cuInit", api.cuInit);
  library->require("cuGetErrorString", api.cuGetErrorString);
  library->require("cuDeviceGetByPCIBusId", api.cuDeviceGetByPCIBusId);
  library->require("cuDeviceGetAttribute", api.cuDeviceGetAttribute);
  library->require("cuDevicePrimaryCtxRetain", api.cuDevicePrimaryCtxRetain);
  library->require("cuCtxSetCurrent", api.cuCtxSetCurrent);
  library->require("cuMemAlloc_v2", api.cuMemAlloc_v2);
  library->require("cuMemFree_v2", api.cuMemFree_v2);
  library->require("cuMemHostRegister_v2", api.cuMemHostRegister_v2);
  library->require("cuMemHostUnregister", api.cuMemHostUnregister);
  library->require("cuMemcpyHtoDAsync_v2", api.cuMemcpyHtoDAsync_v2);
  library->require("cuMemcpyDtoHAsync_v2", api.cuMemcpyDtoHAsync_v2);
  library->require("cuStreamSynchronize", api.cuStreamSynchronize);
  library->find("cuMemGetHandleForAddressRange", api.cuMemGetHandleForAddressRange);
  DMAREADY_TRY(library->check_complete());
  return api;
}

}  // namespace dmaready
