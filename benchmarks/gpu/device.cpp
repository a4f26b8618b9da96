#include "benchmarks/gpu/device.h"

#include "benchmarks/gpu/cuda.h"
#include "benchmarks/gpu/hip.h"

namespace dmaready {

Attempt<std::unique_ptr<Device>> open_gpu(const GpuTarget& gpu) {
  return gpu.vendor == GpuVendor::amd ? open_hip(gpu) : open_cuda(gpu);
}

}  // namespace dmaready
