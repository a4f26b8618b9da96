#include "probes/topology/nameplates.h"

#include <algorithm>
#include <format>
#include <utility>

#include "core/model/device_names.h"
#include "probes/pci/nameplate.h"
#include "probes/pci/pci.h"

namespace dmaready {

void add_nameplates(const HostRoot& root, const Hardware& hardware, Inventory& inventory,
                    NodeMemory& memory) {
  auto earlier = std::exchange(memory.nameplates, {});
  std::optional<Slots> slots;
  const auto nameplate_of = [&](const PciDevice& device) {
    const std::string key = device.address.to_string();
    NameplateMemory& known = memory.nameplates.try_emplace(key, earlier[key]).first->second;
    const std::string now = std::format("{} {} {}", memory.boot_id, device.get_model(), device.driver);
    if (known.read_under == now || hardware.off_the_bus.contains(device.address) ||
        hardware.unresponsive_gpus.contains(device.address) || is_asleep(root, device.path))
      return known.nameplate;
    if (!slots) slots = read_slots(root);
    known = {read_nameplate(root, *slots, device), now};
    return known.nameplate;
  };
  for (Gpu& gpu : inventory.gpus) gpu.nameplate = nameplate_of(gpu.pci);
  for (Nic& nic : inventory.nics) {
    if (nic.pci) nic.nameplate = nameplate_of(*nic.pci);
  }

  // What comes back to the address may be another card.
  const auto keep_absent = [&](PciAddress address) {
    memory.nameplates.try_emplace(address.to_string(),
                                  NameplateMemory{earlier[address.to_string()].nameplate});
  };
  for (const GpuMemory& gpu : memory.gpus) keep_absent(gpu.address);
  for (const RailMemory& rail : memory.rails) {
    if (rail.port.card) keep_absent(*rail.port.card);
  }
}

void name_missing_devices(std::vector<FailedPrecondition>& failed_preconditions, const NodeMemory& memory) {
  for (FailedPrecondition& failed_precondition : failed_preconditions) {
    const auto address = failed_precondition.part == FailedPrecondition::Part::gpu
                             ? failed_precondition.gpu
                             : failed_precondition.port.value_or(NicPort()).card;
    if (failed_precondition.problem.reason != Reason::device_missing || !address) continue;
    const auto known = memory.nameplates.find(address->to_string());
    if (known == memory.nameplates.end() || !known->second.read_under.empty()) continue;
    if (const std::string text = format_nameplate(known->second.nameplate); !text.empty())
      failed_precondition.problem.message += std::format(" ({})", text);
  }
}

}  // namespace dmaready
