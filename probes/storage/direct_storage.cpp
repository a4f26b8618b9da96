#include "probes/storage/direct_storage.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <format>

#include "core/base/join.h"
#include "probes/host/host_root.h"
#include "probes/pci/pci.h"
#include "probes/storage/gpu_drivers.h"

namespace dmaready {
namespace {

// cuFile reaches these through their own drivers.
constexpr auto kCufileNetworkFilesystems =
    std::to_array<std::string_view>({"lustre", "wekafs", "gpfs", "beegfs", "scatefs", "virtiofs"});

std::optional<std::string> find_filesystem_restriction(const Mount& mount, GpuVendor vendor) {
  const bool nvidia = vendor == GpuVendor::nvidia;
  if (mount.filesystem == "xfs") return std::nullopt;
  if (mount.filesystem == "ext4") {
    if (mount.journal_mode == "ordered" || (mount.journal_mode.empty() && !nvidia)) return std::nullopt;
    if (mount.journal_mode.empty())
      return "ext4 is mounted without the explicit data=ordered that cuFile needs";
    return std::format("ext4 is mounted with data={}, not data=ordered", mount.journal_mode);
  }
  if (mount.is_nfs_over_rdma()) return std::nullopt;
  if (mount.is_nfs()) return "NFS is mounted without proto=rdma";
  if (nvidia && std::ranges::contains(kCufileNetworkFilesystems, mount.filesystem)) return std::nullopt;
  return std::format("the filesystem is {}, not xfs or ext4", mount.filesystem);
}

RefusalCauses find_volume_refusal_causes(const Volume& volume, GpuVendor vendor, bool takes_o_direct) {
  RefusalCauses found;
  // cuFile looks for the record before it looks at anything else.
  if (vendor == GpuVendor::nvidia && major(volume.device) != 0 && !volume.known_to_udev) {
    found.push_back({Reason::udev_data_missing, std::format("/run/udev/data/b{}:{} is missing",
                                                            major(volume.device), minor(volume.device))});
  }
  if (auto objection = volume.mount ? find_filesystem_restriction(*volume.mount, vendor) : std::nullopt) {
    found.push_back({Reason::volume_ineligible, std::move(*objection)});
  }
  if (!takes_o_direct) found.push_back({Reason::volume_ineligible, "the volume does not honour O_DIRECT"});
  for (const auto& barrier : volume.stack.barriers) found.push_back({Reason::volume_ineligible, barrier});
  if (vendor == GpuVendor::amd) {
    for (const auto& doubt : volume.stack.doubts) found.push_back({.message = doubt, .certain = false});
  }
  return found;
}

std::optional<PciDevice> find_pci_device(const HostRoot& root, PciAddress address) {
  const auto entry = root.resolve("/sys/bus/pci/devices/" + address.to_string());
  return entry ? read_pci_device(root, entry->path) : std::nullopt;
}

// Calls visit(distance, text) for each drive under the volume.
template <class Visit>
void for_each_drive(const HostRoot& root, const GpuTarget& gpu, const Volume& volume, Visit visit) {
  const auto gpu_device = find_pci_device(root, gpu.address);
  for (const auto& drive : volume.stack.drives) {
    const auto device = find_pci_device(root, drive.address);
    const Distance distance =
        device && gpu_device ? compute_distance_between(*gpu_device, *device) : Distance::unknown;
    visit(distance, std::format("{} on {} is at distance {}", drive.name, drive.address, get_name(distance)));
  }
}

}  // namespace

RefusalCauses find_refusal_causes(const HostRoot& root, const StorageJob& job, const GpuTarget& gpu,
                                  const Volume& volume, const LibraryProperties& facts) {
  RefusalCauses found = find_volume_refusal_causes(volume, gpu.vendor, facts.takes_o_direct);
  found.append_range(
      gpu.vendor == GpuVendor::amd
          ? find_amd_refusal_causes(root, job, gpu.address, find_pci_device(root, gpu.address), facts)
          : find_nvidia_refusal_causes(root, job, volume, facts));
  for_each_drive(root, gpu, volume, [&found](Distance distance, const std::string& text) {
    if (distance == Distance::same_switch || distance == Distance::unknown) return;
    found.push_back({.message = text + ", which the kernel allows on some CPUs only", .certain = false});
  });
  std::ranges::stable_partition(found, &RefusalCause::certain);
  return found;
}

std::string describe_storage_path(const HostRoot& root, const GpuTarget& gpu, const Volume& volume) {
  std::vector<std::string> parts = volume.stack.layers;
  if (volume.mount) parts.insert(parts.begin(), volume.mount->filesystem);
  for_each_drive(root, gpu, volume,
                 [&parts](Distance, std::string text) { parts.push_back(std::move(text)); });
  return join_strings(parts, "; ");
}

}  // namespace dmaready
