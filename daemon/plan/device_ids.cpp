#include "daemon/plan/device_ids.h"

#include <algorithm>
#include <format>

namespace dmaready {
namespace {

// The memory's lists keep devices that are missing, excluded or in a pod, so no place shifts for those.
std::string find_ordinal(const auto& remembered, const auto& key, auto key_of) {
  const auto found = std::ranges::find(remembered, key, key_of);
  return found == remembered.end()
             ? ""
             : std::format("{} of {}", found - remembered.begin() + 1, remembered.size());
}

DeviceId get_gpu_id(PciAddress address, const HostScan& scan) {
  DeviceId id{.place = find_ordinal(scan.memory.gpus, address, &GpuMemory::address)};
  const Gpu* gpu = scan.inventory.find_gpu(address);
  if (gpu == nullptr) return id;
  const auto has_its_serial = [gpu](const Gpu& one) { return one.nameplate.serial == gpu->nameplate.serial; };
  if (!gpu->nameplate.serial.empty() && std::ranges::count_if(scan.inventory.gpus, has_its_serial) == 1)
    id.serials.insert(gpu->nameplate.serial);
  if (gpu->selector.starts_with("GPU-")) id.serials.insert(gpu->selector);
  return id;
}

DeviceId get_port_id(const NicPort& port, const HostScan& scan) {
  DeviceId id{.place = find_ordinal(scan.memory.rails, port, &RailMemory::port)};
  const auto& nics = scan.inventory.nics;
  const auto nic =
      std::ranges::find_if(nics, [&](const Nic& one) { return one.get_port(0).is_same_device(port); });
  if (!port.card || nic == nics.end() || nic->nameplate.serial.empty()) return id;
  // A card's functions share its serial.
  const auto is_twin = [&](const Nic& one) {
    return one.nameplate.serial == nic->nameplate.serial && one.pci && one.pci->address.bus != port.card->bus;
  };
  if (std::ranges::none_of(nics, is_twin))
    id.serials.insert(
        std::format("{} {}.{}:{}", nic->nameplate.serial, port.card->slot, port.card->function, port.number));
  return id;
}

}  // namespace

void DeviceId::update(const DeviceId& now) {
  if (serials.empty()) serials = now.serials;
  if (!now.place.empty()) place = now.place;
}

DeviceIds get_device_ids(const Subject& subject, const HostScan& scan) {
  return {subject.gpu ? get_gpu_id(*subject.gpu, scan) : DeviceId(),
          subject.port ? get_port_id(*subject.port, scan) : DeviceId()};
}

}  // namespace dmaready
