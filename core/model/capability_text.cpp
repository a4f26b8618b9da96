#include "core/model/capability_text.h"

namespace dmaready {

std::string_view format_capability(Capability capability) {
  switch (capability) {
    case Capability::kernel_dmabuf:
      return "the kernel's dma-buf support";
    case Capability::gpu_rdma:
      return "RDMA";
    case Capability::gpu_rdma_dmabuf:
      return "RDMA by dma-buf";
    case Capability::gpu_rdma_peermem:
      return "RDMA by peermem";
    case Capability::gpu_rdma_direct:
      return "direct RDMA";
    case Capability::gpu_storage_direct:
      return "direct storage I/O";
    case Capability::gpu_rdma_fabric:
      return "RDMA to other nodes";
  }
  return {};
}

}  // namespace dmaready
