#include "daemon/env/variables.h"

#include <format>

#include "core/base/join.h"

namespace dmaready {
namespace {

constexpr const char* kWhyPorts = "The ports that moved verified data to and from GPU memory.";
constexpr const char* kWhyPeermem = "Peermem passed, so it is used in place of dma-buf.";
constexpr const char* kWhyGid = "The GID that every port was tested from. It holds on the host network only.";
constexpr const char* kWhyClass = "The traffic class that the daemon was given, and tested with.";

const char* explain_dmabuf_choice(const MeasuredPath& path) {
  return path.has_peermem ? "dma-buf did better than peermem here." : "dma-buf passed, and peermem did not.";
}

void add_rccl_mode(LibraryAdvice& advice, const MeasuredPath& path) {
  if (path.mode == RdmaMode::peermem) {
    advice.variables.push_back({"NCCL_DMABUF_ENABLE", "0", kWhyPeermem});
    return;
  }
  advice.variables.push_back({"NCCL_DMABUF_ENABLE", "1", explain_dmabuf_choice(path)});
  if (!path.amd) return;
  if (path.has_peermem) {
    advice.variables.push_back({"RCCL_FORCE_ENABLE_DMABUF", "1", "RCCL would otherwise choose peermem."});
    advice.by_default.emplace_back("RCCL takes peermem, which did worse than dma-buf here.");
  } else if (path.kernel_misread) {
    advice.variables.push_back({"RCCL_FORCE_ENABLE_DMABUF", "1",
                                "The kernel check in RCCL can miss dma-buf here, though it works."});
    advice.by_default.emplace_back(
        "RCCL can fall back to host memory with no error: its check of the kernel may find no dma-buf.");
  } else {
    advice.by_default.emplace_back(
        "RCCL from before 2026 falls back to host memory with no error: it leaves dma-buf off.");
  }
}

void add_rccl(LibraryAdvice& advice, const MeasuredPath& path) {
  advice.variables.push_back({"NCCL_IB_HCA", std::format("={}", join_strings(path.ports, ",")),
                              std::string(kWhyPorts) + " The = makes the names exact."});
  add_rccl_mode(advice, path);
  if (path.farthest != Distance::same_switch) {
    const bool one_socket = path.farthest <= Distance::numa;
    advice.variables.push_back({"NCCL_NET_GDR_LEVEL", one_socket ? "PHB" : "SYS",
                                one_socket ? "A pair that passed shares a CPU, but no PCIe switch."
                                           : "A pair that passed is not known to share a CPU."});
    advice.by_default.emplace_back(
        "RCCL falls back to host memory with no error for a GPU that shares no PCIe switch with its NIC.");
  }
  if (path.gid_index)
    advice.variables.push_back({"NCCL_IB_GID_INDEX", std::to_string(*path.gid_index), kWhyGid});
  if (path.traffic_class)
    advice.variables.push_back({"NCCL_IB_TC", std::to_string(*path.traffic_class), kWhyClass});
  if (path.gids_differ) {
    advice.warnings.emplace_back(
        "The ports were tested from different GID indexes, so none is set. RCCL chooses for itself only in "
        "releases after ROCm 6.2.");
  }
  if (path.pkey) {
    advice.warnings.push_back(std::format(
        "The ports were tested in InfiniBand partition {:#06x}, which is not set for RCCL.", *path.pkey));
  }
}

void add_ucx_mode(LibraryAdvice& advice, const MeasuredPath& path) {
  if (path.mode == RdmaMode::peermem) {
    advice.variables.push_back({"UCX_ROCM_COPY_DMABUF", "no", kWhyPeermem});
    return;
  }
  advice.variables.push_back({"UCX_ROCM_COPY_DMABUF", "yes", explain_dmabuf_choice(path)});
  advice.by_default.emplace_back(path.has_peermem
                                     ? "UCX up to 1.22 takes peermem, which did worse than dma-buf here."
                                     : "UCX up to 1.22 leaves dma-buf off, so it fails to register GPU "
                                       "memory or goes through host memory.");
  if (!path.kernel_misread) return;
  advice.warnings.push_back(
      "UCX up to 1.22 will find no dma-buf in /boot/config-RELEASE, and no variable changes that. " +
      (path.kernel_misread_fix.empty() ? "Use a later UCX." : path.kernel_misread_fix));
}

void add_ucx(LibraryAdvice& advice, const MeasuredPath& path) {
  advice.variables.push_back({"UCX_NET_DEVICES", join_strings(path.ports, ","), kWhyPorts});
  if (path.amd) add_ucx_mode(advice, path);
  // That check reads the address family from a completion field that only some drivers fill in.
  if (path.roce_beyond_mellanox) {
    advice.variables.push_back(
        {"UCX_UD_VERBS_ETH_DGID_CHECK", "n",
         "On RoCE NICs other than Mellanox, older UCX can drop its own connection requests."});
  }
  if (path.gid_index)
    advice.variables.push_back({"UCX_IB_GID_INDEX", std::to_string(*path.gid_index), kWhyGid});
  if (path.traffic_class)
    advice.variables.push_back({"UCX_IB_TRAFFIC_CLASS", std::to_string(*path.traffic_class), kWhyClass});
  if (path.pkey) {
    advice.variables.push_back({"UCX_IB_PKEY", std::format("{:#06x}", *path.pkey),
                                "The InfiniBand partition that the ports were tested in."});
  }
}

}  // namespace

LibraryAdvice make_library_advice(JobLibrary library, const MeasuredPath& path, bool own_network) {
  MeasuredPath seen_by_job = path;
  if (own_network) seen_by_job.gid_index.reset();
  LibraryAdvice advice{library};
  (library == JobLibrary::rccl ? add_rccl : add_ucx)(advice, seen_by_job);
  return advice;
}

}  // namespace dmaready
