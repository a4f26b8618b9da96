#include "probes/storage/block_stack.h"

#include <sys/sysmacros.h>

#include <deque>
#include <format>
#include <set>

#include "probes/host/host_root.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxBlockLayers = 1024;
constexpr std::size_t kMaxLvmMembers = 16;  // amdgpu's limit

// One block device, and its effect on peer-to-peer transfers.
struct BlockLayer {
  std::string kind;
  bool barrier = false;
  std::string doubt;
  std::optional<PciAddress> address;
};

std::string get_sysfs_parent(const std::string& path) { return path.substr(0, path.rfind('/')); }

BlockLayer classify_mapper_layer(const HostRoot& root, const std::string& path) {
  const std::string uuid = root.read_value(path + "/dm/uuid").value_or("");
  if (uuid.starts_with("CRYPT-")) return {"dm-crypt", true};
  if (uuid.starts_with("mpath-")) return {"a dm-multipath head", true};
  if (uuid.starts_with("part")) return {"a partition"};
  if (!uuid.starts_with("LVM-")) return {"a device-mapper target other than LVM", true};
  // The RAID level is in the device-mapper table alone, which takes an ioctl to read.
  if (root.read_value(path + "/dm/name").value_or("").ends_with("_rimage_0")) {
    return {.kind = "an LVM RAID image", .doubt = "which must not use parity"};
  }
  if (const auto members = root.list(path + "/slaves"); members && members->size() > kMaxLvmMembers) {
    return {.kind = "LVM", .doubt = std::format("with more than amdgpu's {} members", kMaxLvmMembers)};
  }
  return {.kind = "LVM", .doubt = "which hipFile crosses from 0.4"};
}

BlockLayer classify_raid_layer(const std::string& level) {
  if (level == "linear" || level == "raid0" || level == "raid1" || level == "raid10") {
    return {.kind = "MD " + level, .doubt = "which only a recent hipFile and amdgpu cross"};
  }
  const bool parity = level == "raid4" || level == "raid5" || level == "raid6";
  return {parity ? std::format("parity RAID (MD {})", level) : "MD " + level, true};
}

BlockLayer classify_nvme_layer(const HostRoot& root, const std::string& path) {
  const std::string owner = get_sysfs_parent(path);
  if (get_last_component(owner).starts_with("nvme-subsys")) {
    return {"an NVMe multipath head (boot with nvme_core.multipath=N)", true};
  }
  const std::string transport = root.read_value(owner + "/transport").value_or("pcie");
  if (transport == "rdma") return {.kind = "NVMe over RDMA", .doubt = "which needs a recent driver"};
  if (transport != "pcie") return {"NVMe over " + transport, true};
  BlockLayer layer{"NVMe"};
  for (const auto part : split(owner, '/')) {
    if (const auto address = PciAddress::parse(part)) layer.address = address;
  }
  return layer;
}

BlockLayer classify_block_layer(const HostRoot& root, const std::string& path) {
  if (root.exists(path + "/dm")) return classify_mapper_layer(root, path);
  if (const auto level = root.read_value(path + "/md/level")) return classify_raid_layer(*level);
  const auto name = get_last_component(path);
  if (name.starts_with("nvme")) return classify_nvme_layer(root, path);
  if (name.starts_with("loop")) return {"a loop device", true};
  if (name.starts_with("vd")) return {"a virtio disk, not NVMe", true};
  return {"not NVMe", true};
}

}  // namespace

BlockStack read_block_stack(const HostRoot& root, dev_t device) {
  BlockStack stack;
  std::deque<std::string> waiting = {std::format("/sys/dev/block/{}:{}", major(device), minor(device))};
  for (std::set<std::string> observed; !waiting.empty() && observed.size() < kMaxBlockLayers;
       waiting.pop_front()) {
    const auto entry = root.resolve(waiting.front());
    if (!entry || !observed.insert(entry->path).second) continue;
    const std::string name(get_last_component(entry->path));
    const bool partition = root.exists(entry->path + "/partition");
    const BlockLayer layer = partition ? BlockLayer{"a partition"} : classify_block_layer(root, entry->path);
    const std::string& text = stack.layers.emplace_back(std::format("{} is {}", name, layer.kind));
    if (layer.barrier) stack.barriers.push_back(text);
    if (!layer.doubt.empty()) stack.doubts.push_back(std::format("{}, {}", text, layer.doubt));
    if (layer.address) stack.drives.push_back({name, *layer.address});
    if (partition) waiting.push_back(get_sysfs_parent(entry->path));
    for (const auto& member : root.list(entry->path + "/slaves").value_or(std::vector<std::string>())) {
      waiting.push_back(std::format("{}/slaves/{}", entry->path, member));
    }
  }
  return stack;
}

}  // namespace dmaready
