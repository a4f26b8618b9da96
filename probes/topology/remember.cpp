#include "probes/topology/remember.h"

#include <algorithm>

namespace dmaready {
namespace {

std::vector<GpuMemory> find_gpus_to_remember(const HostRoot& root, const Hardware& hardware,
                                             const NodeMemory& memory, const MissingDevices& losses) {
  std::vector<GpuMemory> gpus;
  for (const auto* kept : {&losses.gpus, &losses.excluded_gpus}) {
    for (const GpuMemory* gpu : *kept) gpus.push_back(*gpu);
  }
  // With every GPU gone, integrated graphics may be all that is left. It is not to be missed later.
  if (!losses.gpus.empty() && gpus.size() == memory.gpus.size()) return memory.gpus;
  for (const Gpu& gpu : hardware.gpus) {
    if (!std::ranges::contains(gpus, gpu.pci.address, &GpuMemory::address))
      gpus.push_back({gpu.pci.address, gpu.pci.get_model(), get_vram_bytes(root, gpu), memory.boot_id});
  }
  // A GPU shows its memory only while its driver is bound.
  for (GpuMemory& gpu : gpus) {
    const auto old = std::ranges::find(memory.gpus, gpu.address, &GpuMemory::address);
    if (gpu.vram_bytes == 0 && old != memory.gpus.end() && old->model == gpu.model)
      gpu.vram_bytes = old->vram_bytes;
  }
  std::ranges::sort(gpus, {}, &GpuMemory::address);
  return gpus;
}

// Ports come up in any order, so during a boot the first to do so may be holding a rail's place.
bool may_be_chosen_again(const Hardware& hardware, const RailStates& states, const CardPort& rail) {
  if (!hardware.booting) return false;
  const CardKind& kind = hardware.get_card(rail).kind;
  return std::ranges::any_of(hardware.list_ports(), [&](const CardPort* port) {
    const auto state = states.find(port);
    return state != states.end() ? !state->second.memory
                                 : !port->excluded && !port->bonded && hardware.get_card(*port).kind == kind;
  });
}

std::vector<RailMemory> find_rails_to_remember(const Hardware& hardware, const ScanOptions& options,
                                               const NodeMemory& memory, const MissingDevices& losses,
                                               const RailStates& states) {
  std::vector<RailMemory> rails;
  const auto keep = [&rails](const RailMemory& rail) {
    if (!std::ranges::contains(rails, rail.port, &RailMemory::port)) rails.push_back(rail);
  };
  for (const auto* kept : {&losses.rails, &losses.excluded_rails}) {
    for (const RailMemory* rail : *kept) keep(*rail);
  }
  for (const auto& [port, state] : states) {
    if (state.memory &&
        (losses.find_rail_memory(*port) != nullptr || !may_be_chosen_again(hardware, states, *port)))
      keep(*state.memory);
  }
  // The rail of a GPU that is missing or excluded will be needed again.
  const auto is_away = [&](PciAddress gpu) {
    return options.excludes(gpu) || std::ranges::contains(losses.gpus, gpu, &GpuMemory::address);
  };
  for (const RailMemory& rail : memory.rails) {
    if (std::ranges::any_of(rail.gpus, is_away) && find_current_port(hardware, rail) != nullptr) keep(rail);
  }
  std::ranges::sort(rails, {}, &RailMemory::port);
  return rails;
}

}  // namespace

NodeMemory update_node_memory(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                              const NodeMemory& memory, const MissingDevices& losses,
                              const RailStates& states) {
  NodeMemory next = memory;
  next.gpus = find_gpus_to_remember(root, hardware, memory, losses);
  if (hardware.nic_error) return next;
  next.rails = find_rails_to_remember(hardware, options, memory, losses, states);
  if (losses.rails.empty()) next.cards = hardware.list_card_addresses();
  // While devices are appearing or missing, what is unlike its siblings comes and goes.
  if (!hardware.booting && losses.gpus.empty() && losses.rails.empty()) next.accepted.clear();
  next.take_as_found = false;
  return next;
}

}  // namespace dmaready
