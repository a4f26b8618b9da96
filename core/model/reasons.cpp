#include "core/model/reasons.h"

#include <algorithm>
#include <array>

namespace dmaready {
namespace {

#define ROW(name, fault, meaning, fix) {Reason::name, #name, Fault::fault, meaning, fix}

// docs/runbook.md has an entry for each row; a test keeps them in step.
constexpr auto kReasons = std::to_array<ReasonText>({
    ROW(p2pdma_disabled, host, "The kernel was built without PCI peer-to-peer DMA.",
        "Boot a kernel built with CONFIG_PCI_P2PDMA=y."),
    ROW(move_notify_disabled, host, "The kernel was built without dma-buf move-notify.",
        "Boot a kernel built with CONFIG_DMABUF_MOVE_NOTIFY=y, or Linux 7.1 or later."),
    ROW(kernel_config_unreadable, container, "No source tells how the running kernel was built.",
        "Make the host's /boot and /usr/lib/modules visible under --host-root, or load the configs module."),
    ROW(kernel_p2pdma_unsafe, host, "Peer-to-peer storage I/O can corrupt memory on this kernel.",
        "Boot a kernel outside the 5.14.0-687 (RHEL 9.8) and 6.12.0-211 (RHEL 10.2) series."),
    ROW(apps_misdetect_dmabuf, host, "UCX, RCCL or perftest will refuse this kernel, though it is fine.",
        "Upgrade them, or mount a config with both options at /boot/config-RELEASE where they run."),
    ROW(no_gpu, host, "There is no AMD or NVIDIA GPU on the PCI bus.",
        "Run dmaready on GPU nodes only. If this is one, look for its GPUs with lspci."),
    ROW(gpu_driver_missing, host, "A GPU has no working driver.",
        "Install and load amdgpu or nvidia, and read dmesg for why it did not bind."),
    ROW(no_rdma_nic, host, "There is no RDMA device.",
        "Load the NIC's RDMA driver (bnxt_re, mlx5_ib, ionic_rdma) and enable RDMA in its firmware."),
    ROW(device_missing, host, "A GPU or NIC is missing.",
        "Read dmesg for PCIe errors, then power-cycle the node and reseat the card."),
    ROW(topology_unreadable, container, "The host's devices could not be listed.",
        "Make the host's /sys readable under --host-root."),
    ROW(setting_unmatched, container, "An entry in --exclude or --rails matches no device.",
        "Correct the entry, or remove it. ibv_devices, ip link and lspci -D list what it can name."),
    ROW(cross_numa, host, "A GPU's nearest NIC is on another NUMA node.",
        "Add or move a NIC to the GPU's socket, or expect less bandwidth from this GPU."),
    ROW(acs_redirect, host, "A bridge sends peer-to-peer traffic through the root complex.",
        "Turn ACS off in the firmware, or boot with pci=disable_acs_redir= and the bridge's address."),
    ROW(acs_unreadable, container, "Extended PCI configuration space cannot be read.",
        "Run as root with CAP_SYS_ADMIN, outside a user namespace."),
    ROW(iommu_translated, host, "The IOMMU translates this device's DMA.", "Boot with iommu=pt."),
    ROW(small_bar, host, "Other devices can reach only part of the GPU's memory.",
        "Enable Above 4G Decoding and Resizable BAR in the firmware."),
    ROW(bar_out_of_reach, host, "The GPU's memory lies above the addresses that the NIC can reach.",
        "Lower the MMIO High Base in the firmware, so that the BAR fits within the mask."),
    ROW(host_bridge_unsupported, host, "The kernel does not allow peer-to-peer DMA across this host bridge.",
        "Put the GPU and the NIC below one PCIe switch, or boot a kernel that lists this host bridge."),
    ROW(nic_pcie_settings, host, "The NIC's PCIe settings slow its reads.",
        "Turn on relaxed ordering, and a read request size of 512 bytes or more, in the NIC's firmware."),
    ROW(link_downtrained, host, "A PCIe link runs below what both of its ends can do.",
        "Reseat the card and its riser, and check the slot's link speed in the firmware."),
    ROW(link_too_slow, host, "A slot or a bridge cannot carry the rail's rate, even at its best.",
        "Move the card to a faster or wider slot, or lift the link's limit in the firmware."),
    ROW(uncorrectable_error, host,
        "A GPU, a NIC or a bridge has counted a new error that it could not correct.",
        "Drain the node, read dmesg for RAS and AER reports, and reboot. dmaready forget also clears it."),
    ROW(error_storm, host, "A device's error counter has reached its warning threshold.",
        "For a port, check its cable and optics. For PCIe, reseat the card. For RAS, have the GPU serviced."),
    ROW(past_errors, host, "A device on the path has counted errors since it was last reset.",
        "Watch whether the counter rises. If it does, check the cable, the slot or the GPU that it is for."),
    ROW(port_down, host, "A NIC port is down.",
        "Check the cable, the switch port and the interface; on InfiniBand, the subnet manager too."),
    ROW(port_disabled, host, "An administrator or a CNI plugin has set the link down.",
        "None, if a pod will raise it. Otherwise run ip link set INTERFACE up."),
    ROW(port_slow, host, "A NIC port runs far below its proper rate.",
        "Check the cable, the optics and the switch port's speed. If the rate is meant, run dmaready "
        "forget."),
    ROW(port_flapping, host, "A NIC port has lost its link three times within an hour.",
        "Reseat or replace the cable and optics. It clears after a quiet hour, or with dmaready forget."),
    ROW(bond_member_down, host, "A member of the rail's bond has no link.",
        "Check that member's cable and switch port."),
    ROW(virtual_functions_down, host, "A port is up, but all of its virtual functions are down.",
        "On InfiniBand, give each a GUID and turn on virtualization in the subnet manager; check their link "
        "state."),
    ROW(mtu_smaller, host, "A rail has a smaller MTU than its like rails.",
        "Set the interface's MTU to that of the others."),
    ROW(firmware_differs, host, "A rail's card has other firmware than its like rails.",
        "Bring the cards to one firmware release."),
    ROW(no_routable_address, host, "A rail has only link-local addresses, unlike its like rails.",
        "Give the port's interface an IP address."),
    ROW(no_usable_gid, host, "The port has no address to send from.",
        "Give the port's interface an IP address, and run dmaready in the host's network namespace."),
    ROW(memlock_low, container, "This process may lock too little memory for RDMA.",
        "Grant CAP_IPC_LOCK, or lift the limit: ulimit -l unlimited, LimitMEMLOCK=infinity."),
    ROW(device_not_accessible, container, "This process cannot open a device that the host has.",
        "Run as root or in the device's group. In a pod, run privileged with the host's /dev mounted."),
    ROW(runtime_missing, container, "A GPU library could not be loaded.",
        "Install the library, or add its directory to LD_LIBRARY_PATH."),
    ROW(gpu_error, host, "The GPU runtime refused a call.",
        "Read dmesg for GPU resets, and check that the runtime's version suits the driver's."),
    ROW(gpu_memory_unavailable, host, "The GPU has no memory to give, though no job holds any.",
        "Read dmesg for ECC errors and GPU resets, then reset the GPU or reboot."),
    ROW(gpu_not_responding, host, "The GPU is being reset, or no longer answers its driver.",
        "Read dmesg for GPU resets and PCIe errors. If it lasts, reboot the node."),
    ROW(gpu_held_by_dead_process, host,
        "The driver still holds GPU memory or queues for a process that has gone.",
        "Read dmesg for a hung queue, then reset the GPU or reboot."),
    ROW(provider_mismatch, container, "libibverbs has no provider that suits the NIC's kernel driver.",
        "Install the verbs provider that matches the host's driver; a vendor's driver needs the vendor's."),
    ROW(rc_unsupported, host, "The NIC has no reliable-connection transport.",
        "Test this NIC with its vendor's tools, or pair the GPU with another NIC using --pair."),
    ROW(dmabuf_export_failed, host, "GPU memory could not be exported as a dma-buf.",
        "Use ROCm 5.6 or later with a KFD interface of 1.12 or later; on NVIDIA, the open kernel modules."),
    ROW(registration_failed, host, "The NIC would not register the buffer.",
        "Use a kernel, NIC driver and rdma-core that support this kind of GPU memory region."),
    ROW(queue_pair_failed, host, "A queue pair could not be created or connected.",
        "Check the port's address and MTU, and run dmaready in the host's network namespace."),
    ROW(completion_error, host, "The NIC ended a transfer with an error.",
        "Read dmesg for IOMMU faults and PCIe errors, and check ACS and the IOMMU mode."),
    ROW(loopback_unproven, host, "Loopback has never worked on any rail of this node, even in host memory.",
        "Check for a VRF, a loopback block in the NIC's firmware, and the GID and P_Key; try --gid-index."),
    ROW(buffer_left_vram, host, "The driver moved the registered buffer to host memory.",
        "Use a kernel with P2PDMA and move-notify, amdgpu from Linux 6.15 or DKMS 6.14.14, and ACS off."),
    ROW(data_mismatch, host, "Data was corrupted in a transfer.",
        "Drain the node. Read dmesg for PCIe, IOMMU and ECC errors; after the repair, run dmaready retest."),
    ROW(below_floor, host, "A transfer is slower than this hardware should be.",
        "Check link speed and width, ACS and the IOMMU mode, and compare with dmaready bench."),
    ROW(slower_than_siblings, host, "A pair is well behind the node's other pairs of the same hardware.",
        "Compare its links, firmware and slot with theirs, and with dmaready bench rdma --matrix."),
    ROW(slower_than_before, host,
        "A transfer is well behind its own figure from before a change of software.",
        "Run dmaready history to see what changed, and roll it back; or accept it with dmaready forget."),
    ROW(intermittent_failure, host, "A test failed, and then passed or could not be repeated.",
        "Read the daemon's log and dmesg around those times, and the error counters in /metrics."),
    ROW(no_peers, host, "No peers are configured, so the fabric is not tested.",
        "Set --peers and --fabric-secret-file, or fabric.enabled=true in the chart."),
    ROW(no_idle_peer, host, "No peer was free to test this rail with.",
        "Wait for a peer to fall idle, or run dmaready retest --peer HOST against an idle one."),
    ROW(peer_unreachable, host, "No peer's daemon could be reached.",
        "Check --peers, and that each peer's --listen port is open to this node."),
    ROW(peer_refused, host, "A peer would not meet: the secrets or the releases differ.",
        "Give every node the same --fabric-secret-file, and the same release of dmaready."),
    ROW(peer_left, host, "The other end left before the test was over.",
        "None: a job arrived there, or its daemon stopped. The test runs again."),
    ROW(no_shared_rail, host, "No peer has a rail that matches this one.",
        "Give each rail a subnet of its own on every node, or name the rails with --rail-id."),
    ROW(no_route, host, "The port has no route to the other end.",
        "Give the rail's interface an address and a route to the peer's rail, and check --gid-index."),
    ROW(no_answer, host, "Nothing sent on this rail is answered.",
        "Check the cable, the optics and the switch port, then the VLAN and any filter on UDP port 4791."),
    ROW(long_packets_dropped, host, "Short packets arrive, and full-sized ones do not.",
        "Raise the MTU of the switch ports on the path to that of the hosts."),
    ROW(packet_loss, host, "Packets are lost on the way, and retries take the bandwidth.",
        "Read the switch port's CRC and discard counters; clean or replace the cable and optics."),
    ROW(some_paths_fail, host, "Some flows between two ports fail, and others pass.",
        "Look for a bad uplink or spine: compare the error counters of the leaf switch's uplinks."),
    ROW(traffic_refused, host, "Traffic reaches the other end's NIC, which refuses it.",
        "Read dmesg at both ends for IOMMU faults and NIC errors; reset or replace the NIC that has it with "
        "every peer."),
    ROW(mtu_unequal, host, "The two ends have different MTUs, so both use the smaller.",
        "Give the rail's interface the same MTU on every node."),
    ROW(fabric_slow, host, "Traffic to other nodes is slower than the port should carry.",
        "Check the switch port's speed, and look for congestion or a rate limit on the path."),
    ROW(corrupt_in_transit, host, "Data sent between two nodes arrived wrong.",
        "Keep jobs off both ends. Replace the NIC that fails with every peer; if neither does, suspect a "
        "switch."),
    ROW(no_storage_dir, container, "No directory is configured for the storage test.",
        "Pass --storage-dir with a writable directory on each volume that jobs use."),
    ROW(volume_ineligible, host, "The volume cannot do direct GPU I/O.",
        "Use xfs, or ext4 with data=ordered, on local NVMe without encryption, parity RAID or multipath."),
    ROW(volume_full, host, "The volume is too full to test.", "Free space on the volume."),
    ROW(volume_changed, host, "The directory is no longer on the filesystem that it was on.",
        "Mount the volume again. If the change is meant, run dmaready forget."),
    ROW(volume_not_mounted, host, "A directory of a data volume lies on the system's own disk.",
        "Mount the volume. If the system's disk is meant, name a directory under /var/lib/dmaready instead."),
    ROW(udev_data_missing, container, "The storage library finds no udev record of the volume.",
        "Mount the host's /run/udev read-only at /run/udev."),
    ROW(write_budget_spent, container, "The volume's daily write budget is used up.",
        "Wait, or raise --write-budget. dmaready bench storage is exempt."),
    ROW(storage_bounced, host, "GPU storage I/O goes through host memory.",
        "Use a kernel with P2PDMA, and amdgpu-dkms 30.20.1 or later; on NVIDIA, nvidia-fs."),
    ROW(io_error, host, "The volume refused an operation.",
        "Check that the directory exists and is writable, and read dmesg for disk errors."),
    ROW(gpu_busy, host, "A job is using the GPU.",
        "None needed. The test runs once the GPU is idle. If this is no job, list it in --ignore-process."),
    ROW(gpu_load_unexplained, host, "The GPU reports load, but no process is using it.",
        "None needed. It is tested all the same after one interval."),
    ROW(gpu_use_unknown, host, "It cannot be told whether the GPU is in use.",
        "Make the file or library that the message names readable, and read dmesg for driver errors."),
    ROW(kubelet_silent, container, "The kubelet does not say which GPUs its pods have.",
        "Check that --pod-resources-socket is the kubelet's socket, and that this process may open it."),
    ROW(nic_in_use, host, "The NIC belongs to a pod or serves a busy GPU.",
        "None needed. The test runs once the NIC is free."),
    ROW(paused, host, "An operator paused the transfers.", "Run dmaready resume, or wait for the expiry."),
    ROW(test_in_progress, host, "Another dmaready process is testing these devices.",
        "Try again when it has finished."),
    ROW(not_tested_yet, host, "No test has finished since the last boot or change of driver.",
        "Wait, or run dmaready retest --wait."),
    ROW(result_expired, host, "The last pass is too old to rely on, and no test has replaced it.",
        "Remove what keeps the test from running, which the finding beside this one names."),
    ROW(stale, host, "A read of the host's files has not returned, so the results are out of date.",
        "Read dmesg for a hung driver or disk; the node may need a reboot."),
    ROW(timed_out, host, "A test did not finish before its deadline.",
        "Read dmesg for a hung GPU, NIC or disk. If the node is merely slow, raise --worker-timeout."),
    ROW(test_killed, container, "The test was killed, most likely for lack of memory.",
        "Raise dmaready's memory limit, and look for oom-kill in dmesg."),
    ROW(worker_crashed, host, "The test process died or broke its protocol.",
        "Read dmesg, and check that the GPU and verbs libraries suit the host's drivers."),
    ROW(worker_not_started, container, "The test process could not be started.",
        "Install dmaready-worker beside dmaready, and check the limits on processes and files."),
    ROW(worker_stuck, host, "The test process cannot be killed; a driver is holding it.",
        "Drain and reboot the node."),
});
#undef ROW

static_assert(kReasons.back().reason == Reason::worker_stuck);
static_assert(std::ranges::all_of(kReasons,
                                  [](const ReasonText& row) {
                                    return &row == &kReasons.at(static_cast<std::size_t>(row.reason));
                                  }),
              "the rows must be in the order of the enum");

constexpr auto kReasonNames = [] {
  std::array<std::string_view, kReasons.size()> names;
  std::ranges::transform(kReasons, names.begin(), &ReasonText::name);
  return names;
}();

}  // namespace

Names get_names(Reason /*any*/) { return kReasonNames; }

const ReasonText& describe(Reason reason) { return kReasons[static_cast<std::size_t>(reason)]; }

bool is_between_nodes(Reason reason) {
  using enum Reason;
  constexpr std::array kBetweenNodes = {no_route,    no_answer,       long_packets_dropped,
                                        packet_loss, some_paths_fail, traffic_refused,
                                        mtu_unequal, fabric_slow,     corrupt_in_transit};
  return std::ranges::contains(kBetweenNodes, reason);
}

bool is_nic_error(Reason reason) {
  return reason == Reason::completion_error || reason == Reason::queue_pair_failed;
}

}  // namespace dmaready
