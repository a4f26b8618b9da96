#include "benchmarks/gpu/hip_api.h"

#include <array>

#include "benchmarks/gpu/rocm_libraries.h"
#include "core/base/result.h"

namespace dmaready {

Attempt<HipApi> HipApi::load() {
  auto library = load_hip();
  DMAREADY_TRY(library);
  HipApi api{};
  library->require("hipGetDeviceCount", api.hipGetDeviceCount);
  library->require("hipDeviceGetPCIBusId", api.hipDeviceGetPCIBusId);
  library->require("hipSetDevice", api.hipSetDevice);
  library->require("hipMalloc", api.hipMalloc);
  library->require("hipFree", api.hipFree);
  library->require("hipMemcpy", api.hipMemcpy);
  library->require("hipDeviceSynchronize", api.hipDeviceSynchronize);
  library->find("hipInit", api.hipInit);
  library->find("hipMemGetInfo", api.hipMemGetInfo);
  library->find("hipStreamQuery", api.hipStreamQuery);
  library->find("hipHostMalloc", api.hipHostMalloc);
  library->find("hipHostFree", api.hipHostFree);
  library->find("hipDeviceGetAttribute", api.hipDeviceGetAttribute);
  library->find("hipGetErrorString", api.hipGetErrorString);
  DMAREADY_TRY(library->check_complete());
  return api;
}

Attempt<HsaApi> HsaApi::load() {
  static constexpr auto kSonames = std::to_array<std::string_view>({"libhsa-runtime64.so.1"});
  const auto library = load_rocm_library(kSonames);
  DMAREADY_TRY(library);
  HsaApi api{};
  library->find("hsa_init", api.hsa_init);
  library->find("hsa_system_get_info", api.hsa_system_get_info);
  library->find("hsa_amd_portable_export_dmabuf", api.hsa_amd_portable_export_dmabuf);
  return api;
}

}  // namespace dmaready
