#pragma once

// The names that users see for each kind of test and for what it proves.

#include <optional>
#include <set>
#include <variant>

#include "core/base/any_of.h"
#include "core/base/names.h"
#include "core/model/rdma.h"
#include "core/model/storage.h"

namespace dmaready {

// The three that only read the host, then the kinds of test.
enum class Check { kernel, topology, platform, rdma, storage, fabric };
DMAREADY_NAMES(Check, "kernel", "topology", "platform", "rdma", "storage", "fabric")

inline bool is_transfer_test(Check check) { return check > Check::platform; }

inline std::set<Check> get_all_checks() {
  const auto checks = get_enum_values<Check>();
  return {checks.begin(), checks.end()};
}

enum class Capability {
  kernel_dmabuf,
  gpu_rdma,
  gpu_rdma_dmabuf,
  gpu_rdma_peermem,
  gpu_rdma_direct,
  gpu_storage_direct,
  gpu_rdma_fabric
};
DMAREADY_NAMES(Capability, "kernel_dmabuf", "gpu_rdma", "gpu_rdma_dmabuf", "gpu_rdma_peermem",
               "gpu_rdma_direct", "gpu_storage_direct", "gpu_rdma_fabric")

// A mode and its measurements have the same place in their lists.
using Mode = AnyOf<RdmaMode, StorageMode>;
using Direction = AnyOf<RdmaDirection, StorageDirection>;
using MeasurementDetails = std::variant<RdmaDetails, StorageDetails>;

// A transfer in such a mode says nothing about the GPU.
inline bool is_host_only_mode(const std::optional<Mode>& mode) { return mode == RdmaMode::host; }

}  // namespace dmaready
