#pragma once

// The part of CUDA's driver API that the worker calls. tests/vendor/ checks it against NVIDIA's header.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/model/problem.h"

namespace dmaready {

// Where container runtimes mount the driver's libraries.
inline constexpr auto kNvidiaDirectories = std::to_array<std::string_view>({"/usr/local/nvidia/lib64"});

struct CudaApi {
  using Address = unsigned long long;

  static constexpr int kOutOfMemory = 2;
  static constexpr int kStubLibrary = 34;
  static constexpr int kDeviceUnavailable = 46;
  static constexpr int kNoDevice = 100;
  static constexpr int kInvalidDevice = 101;
  static constexpr int kDriverMismatch = 803;
  static constexpr int kAttributeDmabuf = 124;
  static constexpr int kHandleTypeDmabuf = 1;
  static constexpr std::uintptr_t kStreamPerThread = 2;

  static Attempt<CudaApi> load();

  int (*cuInit)(unsigned flags);
  int (*cuGetErrorString)(int status, const char** text);
  int (*cuDeviceGetByPCIBusId)(int* device, const char* address);
  int (*cuDeviceGetAttribute)(int* value, int attribute, int device);
  int (*cuDevicePrimaryCtxRetain)(void** context, int device);
  int (*cuCtxSetCurrent)(void* context);
  int (*cuMemAlloc_v2)(Address* memory, std::size_t bytes);
  int (*cuMemFree_v2)(Address memory);
  int (*cuMemHostRegister_v2)(void* memory, std::size_t bytes, unsigned flags);
  int (*cuMemHostUnregister)(void* memory);
  int (*cuMemcpyHtoDAsync_v2)(Address to, const void* from, std::size_t bytes, void* stream);
  int (*cuMemcpyDtoHAsync_v2)(void* to, Address from, std::size_t bytes, void* stream);
  int (*cuStreamSynchronize)(void* stream);

  // Null before CUDA 11.7.
  int (*cuMemGetHandleForAddressRange)(void* handle, Address memory, std::size_t bytes, int type,
                                       unsigned long long flags);
};

}  // namespace dmaready
