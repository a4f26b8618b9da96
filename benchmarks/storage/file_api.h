#pragma once

// The calls that hipFile and cuFile share, less their prefix. tests/vendor/ checks them against both headers.

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace dmaready {

struct FileApi {
  static constexpr int kFirstError = 5000;
  static constexpr int kGpuRuntimeError = 5011;
  static constexpr int kNotRegistered = 5027;
  static constexpr int kHipUnknownError = 999;
  static constexpr int kPosixDescriptor = 1;

  struct Outcome {
    int status;
    int gpu_status;
  };

  struct File {
    int type;
    union {
      int descriptor;
      void* pointer;
    } handle;
    const void* operations;
  };

  struct GpuCounters {
    struct Paths {
      std::uint64_t total, p2p, nvfs, posix;
    };
    std::array<std::uint64_t, 6> before_reads;
    Paths reads;
    std::array<std::uint64_t, 9> before_writes;
    Paths writes;
    std::array<std::uint64_t, 8> rest;
  };

  struct Counters {
    std::array<std::uint64_t, 128> lower_levels;
    std::uint32_t gpu_count;
    std::array<GpuCounters, 16> gpus;
  };

  Outcome (*DriverOpen)();
  Outcome (*HandleRegister)(void** handle, File* file);
  void (*HandleDeregister)(void* handle);
  Outcome (*BufRegister)(const void* base, std::size_t bytes, int flags);
  Outcome (*BufDeregister)(const void* base);
  ssize_t (*Read)(void* handle, void* base, std::size_t bytes, off_t file_offset, off_t base_offset);
  ssize_t (*Write)(void* handle, const void* base, std::size_t bytes, off_t file_offset, off_t base_offset);

  // Null before hipFile 0.5 and cuFile 1.15.
  Outcome (*GetStatsL3)(Counters* counters);
};

// How hipFile looks for the HIP runtime's half of the direct path.
struct HipLookupApi {
  int (*hipRuntimeGetVersion)(int* version);
  int (*hipGetProcAddress)(const char* symbol, void** function, int version, std::uint64_t flags,
                           int* status);
};

}  // namespace dmaready
