#pragma once

// The part of HIP and HSA that the worker calls. tests/vendor/ checks it against AMD's headers.

#include <cstddef>
#include <cstdint>

#include "core/model/problem.h"

namespace dmaready {

struct HipApi {
  static constexpr int kOutOfMemory = 2;
  static constexpr int kNoDevice = 100;
  static constexpr int kNotReady = 600;
  static constexpr int kHostToDevice = 1;
  static constexpr int kDeviceToHost = 2;
  static constexpr int kAttributeIntegrated = 16;

  static Attempt<HipApi> load();

  int (*hipGetDeviceCount)(int* count);
  int (*hipDeviceGetPCIBusId)(char* text, int length, int device);
  int (*hipSetDevice)(int device);
  int (*hipMalloc)(void** memory, std::size_t bytes);
  int (*hipFree)(void* memory);
  int (*hipMemcpy)(void* to, const void* from, std::size_t bytes, int kind);
  int (*hipDeviceSynchronize)();

  // These may be null.
  int (*hipInit)(unsigned flags);
  int (*hipMemGetInfo)(std::size_t* free_bytes, std::size_t* total_bytes);
  int (*hipStreamQuery)(void* stream);
  int (*hipHostMalloc)(void** memory, std::size_t bytes, unsigned flags);
  int (*hipHostFree)(void* memory);
  int (*hipDeviceGetAttribute)(int* value, int attribute, int device);
  const char* (*hipGetErrorString)(int status);
};

struct HsaApi {
  static constexpr int kDmabufSupported = 0x204;

  static Attempt<HsaApi> load();

  // These may be null; ROCm gained the export in 5.6.
  int (*hsa_init)();
  int (*hsa_system_get_info)(int attribute, void* value);
  int (*hsa_amd_portable_export_dmabuf)(const void* memory, std::size_t bytes, int* descriptor,
                                        std::uint64_t* offset);
};

}  // namespace dmaready
