#pragma once

#include <string_view>

#include "core/base/names.h"

namespace dmaready {

// Who has to act: whoever runs the machine, or whoever built and launched our container or unit.
enum class Fault { host, container };
DMAREADY_NAMES(Fault, "host", "container")

// In the order of the table in reasons.cpp.
enum class Reason {
  p2pdma_disabled,
  move_notify_disabled,
  kernel_config_unreadable,
  kernel_p2pdma_unsafe,
  apps_misdetect_dmabuf,
  no_gpu,
  gpu_driver_missing,
  no_rdma_nic,
  device_missing,
  topology_unreadable,
  setting_unmatched,
  cross_numa,
  acs_redirect,
  acs_unreadable,
  iommu_translated,
  small_bar,
  bar_out_of_reach,
  host_bridge_unsupported,
  nic_pcie_settings,
  link_downtrained,
  link_too_slow,
  uncorrectable_error,
  error_storm,
  past_errors,
  port_down,
  port_disabled,
  port_slow,
  port_flapping,
  bond_member_down,
  virtual_functions_down,
  mtu_smaller,
  firmware_differs,
  no_routable_address,
  no_usable_gid,
  memlock_low,
  device_not_accessible,
  runtime_missing,
  gpu_error,
  gpu_memory_unavailable,
  gpu_not_responding,
  gpu_held_by_dead_process,
  provider_mismatch,
  rc_unsupported,
  dmabuf_export_failed,
  registration_failed,
  queue_pair_failed,
  completion_error,
  loopback_unproven,
  buffer_left_vram,
  data_mismatch,
  below_floor,
  slower_than_siblings,
  slower_than_before,
  intermittent_failure,
  no_peers,
  no_idle_peer,
  peer_unreachable,
  peer_refused,
  peer_left,
  no_shared_rail,
  no_route,
  no_answer,
  long_packets_dropped,
  packet_loss,
  some_paths_fail,
  traffic_refused,
  mtu_unequal,
  fabric_slow,
  corrupt_in_transit,
  no_storage_dir,
  volume_ineligible,
  volume_full,
  volume_changed,
  volume_not_mounted,
  udev_data_missing,
  write_budget_spent,
  storage_bounced,
  io_error,
  gpu_busy,
  gpu_load_unexplained,
  gpu_use_unknown,
  kubelet_silent,
  nic_in_use,
  paused,
  test_in_progress,
  not_tested_yet,
  result_expired,
  stale,
  timed_out,
  test_killed,
  worker_crashed,
  worker_not_started,
  worker_stuck,
};
Names get_names(Reason);

struct ReasonText {
  Reason reason;
  std::string_view name;
  Fault fault;
  std::string_view meaning;
  std::string_view fix;
};
const ReasonText& describe(Reason reason);

// Whether it speaks of the way between two nodes, and not of one end's own GPU or NIC.
bool is_between_nodes(Reason reason);
// Whether this node's NIC refused a queue pair, or ended a transfer with an error.
bool is_nic_error(Reason reason);

}  // namespace dmaready
