#pragma once

// The part of NVML that the worker calls. tests/vendor/ checks it against NVIDIA's header.

#include "core/model/problem.h"

namespace dmaready {

struct NvmlApi {
  static constexpr unsigned long long kNotAvailable = ~0ULL;
  static constexpr int kGpuIsLost = 15;
  static constexpr int kResetRequired = 16;

  struct Process {
    unsigned pid;
    unsigned long long memory_bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
  };

  struct Sample {
    unsigned pid;
    unsigned long long microseconds;
    unsigned engines_percent;
    unsigned memory_percent;
    unsigned encoder_percent;
    unsigned decoder_percent;
  };

  struct Memory {
    unsigned version = sizeof(Memory) | 2U << 24;
    unsigned long long total = 0;
    unsigned long long reserved = 0;
    unsigned long long free = 0;
    unsigned long long used = 0;
  };

  static Attempt<NvmlApi> load();

  int (*nvmlInit_v2)();
  const char* (*nvmlErrorString)(int status);
  int (*nvmlDeviceGetHandleByPciBusId_v2)(const char* address, void** device);
  int (*nvmlDeviceGetComputeRunningProcesses_v3)(void* device, unsigned* count, Process* processes);
  int (*nvmlDeviceGetGraphicsRunningProcesses_v3)(void* device, unsigned* count, Process* processes);
  int (*nvmlDeviceGetMemoryInfo_v2)(void* device, Memory* memory);
  int (*nvmlDeviceGetProcessUtilization)(void* device, Sample* samples, unsigned* count,
                                         unsigned long long since);
};

}  // namespace dmaready
