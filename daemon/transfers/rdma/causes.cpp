#include "daemon/transfers/rdma/causes.h"

namespace dmaready {

std::vector<Reason> find_rdma_suspects(const Finding& transfer) {
  using enum Reason;
  switch (*transfer.get_reason()) {
    case gpu_error:
    case provider_mismatch:
      return {device_not_accessible};
    case below_floor:
    case slower_than_siblings:
    case slower_than_before:
      return {link_downtrained, link_too_slow, error_storm, acs_redirect, mtu_smaller,     nic_pcie_settings,
              iommu_translated, cross_numa,    small_bar,   past_errors,  firmware_differs};
    case buffer_left_vram:
      return {p2pdma_disabled,
              move_notify_disabled,
              host_bridge_unsupported,
              acs_redirect,
              small_bar,
              bar_out_of_reach,
              cross_numa};
    case dmabuf_export_failed:
      return {small_bar};
    case registration_failed:
      if (transfer.mode == RdmaMode::host) return {memlock_low};
      // A mode that is simply absent has no cause to look for.
      if (transfer.get_status() == Status::unsupported) return {};
      return {memlock_low,  small_bar,       bar_out_of_reach, p2pdma_disabled, host_bridge_unsupported,
              acs_redirect, iommu_translated};
    case queue_pair_failed:
    case loopback_unproven:
      return {no_usable_gid, no_routable_address, memlock_low};
    case completion_error:
    case data_mismatch:
    case timed_out:
      if (transfer.mode == RdmaMode::host) return {error_storm, link_downtrained, past_errors};
      return {bar_out_of_reach, error_storm, acs_redirect,     host_bridge_unsupported,
              iommu_translated, small_bar,   link_downtrained, past_errors};
    default:
      return {};
  }
}

}  // namespace dmaready
