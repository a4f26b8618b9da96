#include "benchmarks/rdma/test_buffer.h"

#include <expected>

#include "benchmarks/worker/pattern.h"
#include "core/base/result.h"
#include "probes/nic/eviction.h"

namespace dmaready {
namespace {

// The runtime sets up its copy engines on first use, which would blur the placement samples; and a copy
// that does not work is the GPU's fault, not the NIC's.
Attempt<> check_gpu_copies(Device& gpu, std::byte* memory, std::span<std::byte> staging) {
  const Pattern pattern = Pattern::generate_random();
  pattern.fill(staging);
  DMAREADY_TRY(gpu.upload(memory, staging));
  pattern.poison(staging);
  DMAREADY_TRY(gpu.download(staging, memory));
  const auto damage = pattern.find_mismatch(staging);
  if (!damage) return {};
  return std::unexpected(Problem{Status::fail, Reason::data_mismatch,
                                 "in a copy to the GPU and back, without the NIC, " + *damage});
}

}  // namespace

Attempt<TestBuffer> TestBuffer::allocate_on_host(const OpenPort& port, std::size_t bytes,
                                                 RegionAccess access) {
  auto host = open_host();
  auto memory = GpuBuffer::allocate(*host, bytes);
  DMAREADY_TRY(memory);
  DMAREADY_TRY(memory->register_with(port, RdmaMode::host, access));
  TestBuffer buffer(*host, RdmaMode::host, bytes, std::move(*memory));
  buffer.host_ = std::move(host);
  return buffer;
}

Attempt<TestBuffer> TestBuffer::allocate_on_gpu(Device& gpu, const OpenPort& port, RdmaMode mode,
                                                std::size_t bytes, RegionAccess access,
                                                const StepListener& step) {
  step("allocating GPU memory", true);
  DMAREADY_TRY(gpu.attach_thread());
  auto staging = gpu.allocate_pinned(bytes);
  DMAREADY_TRY(staging);
  auto memory = GpuBuffer::allocate(gpu, bytes);
  DMAREADY_TRY(memory);
  step("copying to the GPU and back", true);
  DMAREADY_TRY(check_gpu_copies(gpu, memory->get_start(), {staging->get(), bytes}));
  step(mode == RdmaMode::dmabuf ? "exporting and registering GPU memory" : "registering GPU memory", false);
  DMAREADY_TRY(memory->register_with(port, mode, access));
  TestBuffer buffer(gpu, mode, bytes, std::move(*memory));
  buffer.staging_ = std::move(*staging);
  return buffer;
}

void TestBuffer::record_residence(Observation& observation, const HostRoot& root,
                                  const OpenPort& port) const {
  if (mode_ == RdmaMode::host) return;
  const Residence residence = memory_.get_residence();
  observation.direct = residence.in_vram;
  if (residence.in_vram == Tristate::no) observation.problem = {Status::warn, Reason::buffer_left_vram, ""};
  add_remark(observation, residence.evidence);
  if (!observation.problem || mode_ != RdmaMode::dmabuf) return;
  if (const auto cause = explain_eviction(root, port.device.vendor_id)) {
    add_remark(observation, *cause);
    observation.problem->fix = "Use the amdgpu of Linux 6.15 or later, or amdgpu-dkms 6.14.14 or later.";
  }
}

void add_remark(Observation& observation, const std::string& remark) {
  std::string& text = observation.problem ? observation.problem->message : observation.note;
  if (!remark.empty()) text += (text.empty() ? "" : "; ") + remark;
}

}  // namespace dmaready
