#include "benchmarks/rdma/verbs/region.h"

#include <expected>
#include <format>

#include "core/base/text.h"

namespace dmaready {
namespace {

Problem explain_registration(RdmaMode mode, std::size_t bytes, int error) {
  if (mode == RdmaMode::dmabuf) {
    Problem problem = make_verbs_problem(Reason::registration_failed, "ibv_reg_dmabuf_mr", error);
    if (error != EOPNOTSUPP && error != EPROTONOSUPPORT) return problem;
    problem.status = Status::unsupported;
    problem.message += error == EOPNOTSUPP ? "; the NIC's driver or provider has no dma-buf regions"
                                           : "; the kernel has no dma-buf regions";
    return problem;
  }
  const auto call = std::format("ibv_reg_mr on {} of {} memory", format_bytes(bytes),
                                mode == RdmaMode::host ? "host" : "GPU");
  Problem problem = make_locking_problem(Reason::registration_failed, call, error);
  // EINVAL is ionic's word for it. The same arguments have already worked on host memory.
  if (mode == RdmaMode::peermem && (error == EFAULT || error == EOPNOTSUPP || error == EINVAL)) {
    problem.status = Status::unsupported;
    problem.message +=
        error == EINVAL ? "; no peer-memory client took the buffer" : "; no peer-memory client is loaded";
    problem.fix =
        "None, if dma-buf works. Peermem needs the NIC vendor's RDMA core, with amdgpu-dkms or "
        "nvidia-peermem.";
  } else if (mode == RdmaMode::host && problem.reason == Reason::registration_failed) {
    problem.fix = "Read dmesg for the NIC driver's errors.";
  }
  return problem;
}

}  // namespace

Attempt<Region> register_region(const OpenPort& port, Device& device, RdmaMode mode, std::byte* memory,
                                std::size_t bytes, RegionAccess access) {
  // Drivers ignore relaxed ordering if they lack it.
  const unsigned flags = access.get_remote_flags() | (access.local_write ? IBV_ACCESS_LOCAL_WRITE : 0) |
                         IBV_ACCESS_RELAXED_ORDERING;
  Region region{.start = memory};
  if (mode == RdmaMode::dmabuf) {
    auto exported = device.export_dmabuf(memory, bytes);
    DMAREADY_TRY(exported);
    region.dmabuf = std::move(exported->descriptor);
    region.keys.reset(ibv_reg_dmabuf_mr(port.domain.get(), exported->offset, bytes, region.get_address(),
                                        region.dmabuf.get(), static_cast<int>(flags)));
  } else {
    region.keys.reset(ibv_reg_mr_iova2(port.domain.get(), memory, bytes, region.get_address(), flags));
  }
  if (!region.keys) return std::unexpected(explain_registration(mode, bytes, errno));
  return region;
}

}  // namespace dmaready
