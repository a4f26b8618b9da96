#include "benchmarks/rdma/gpu_buffer.h"

#include "core/base/result.h"

namespace dmaready {

Attempt<GpuBuffer> GpuBuffer::allocate(Device& gpu, std::size_t bytes) {
  GpuBuffer buffer(gpu, bytes);
  buffer.history_.before_allocation = gpu.get_placement();
  auto memory = gpu.allocate(bytes);
  DMAREADY_TRY(memory);
  buffer.memory_ = std::move(*memory);
  buffer.history_.after_allocation = gpu.get_placement();
  return buffer;
}

Attempt<> GpuBuffer::register_with(const OpenPort& port, RdmaMode mode, RegionAccess access) {
  history_.before_registration = gpu_.get_placement();
  auto region = register_region(port, gpu_, mode, get_start(), bytes_, access);
  DMAREADY_TRY(region);
  region_ = std::move(*region);
  history_.while_registered = gpu_.get_placement();
  return {};
}

Residence GpuBuffer::get_residence() const {
  Residence registered = evaluate_residence(history_, bytes_, gpu_.is_integrated());
  if (registered.in_vram == Tristate::no) return registered;
  PlacementHistory latest = history_;
  latest.while_registered = gpu_.get_placement();
  return evaluate_residence(latest, bytes_, gpu_.is_integrated());
}

}  // namespace dmaready
