#include "probes/topology/missing_devices.h"

#include <algorithm>

#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// Partitioning and ECC change the measurement a little, so it is compared only between models.
bool is_no_worse(const HostRoot& root, const Gpu& gpu, const GpuMemory& old) {
  if (old.model.empty() || old.model == gpu.pci.get_model()) return true;
  const std::uint64_t vram = get_vram_bytes(root, gpu);
  return vram == 0 || vram >= old.vram_bytes / 10 * 9;
}

void find_lost_gpus(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                    const NodeMemory& memory, MissingDevices& losses) {
  GpuList fresh;
  for (const Gpu& gpu : hardware.gpus) {
    if (!std::ranges::contains(memory.gpus, gpu.pci.address, &GpuMemory::address)) fresh.push_back(&gpu);
  }
  for (const GpuMemory& old : memory.gpus) {
    if (const Gpu* gpu = hardware.find_gpu(old.address); gpu != nullptr && is_no_worse(root, *gpu, old))
      continue;
    // Buses are renumbered only by a boot.
    const auto successor = std::ranges::find_if(
        fresh, [&](const Gpu* gpu) { return old.boot_id != memory.boot_id && is_no_worse(root, *gpu, old); });
    if (successor != fresh.end()) {
      fresh.erase(successor);
    } else {
      (options.excludes(old.address) ? losses.excluded_gpus : losses.gpus).push_back(&old);
    }
  }
}

// Whether the operator has since chosen other rails.
bool is_overruled(const ScanOptions& options, const RailMemory& rail) {
  if (!options.rails.empty() && !options.declares(rail.port, rail.interface)) return true;
  return !rail.gpus.empty() && std::ranges::all_of(rail.gpus, [&](PciAddress gpu) {
    // When a card dies, the next one may be given the name that --pair has had all along.
    const NamedPair* named = options.find_pair(gpu);
    return named != nullptr &&
           (named->nic != rail.port.name || (named->port != 0 && named->port != rail.port.number));
  });
}

bool is_healthy(const CardPort& port) {
  return port.bonded || port.in_pod ||
         (port.is_active() && (port.get_rate() == 0 || 2 * port.get_rate() > port.get_best_rate()));
}

// A spare that was here all along does not replace a card that has left.
bool can_replace(const Hardware& hardware, const NodeMemory& memory, const Rail& rail,
                 const RailMemory& old) {
  const CardPort& port = *rail.port;
  const bool was_a_spare = port.id.card && memory.cards.contains(*port.id.card) &&
                           hardware.list_card_addresses().size() < memory.cards.size();
  const CardKind& kind = hardware.get_card(port).kind;
  return !was_a_spare && rail.get_distance() <= old.distance && old.roce.value_or(kind.roce) == kind.roce &&
         (old.model.empty() || old.model == kind.model || port.get_rate() >= old.best_bytes_per_second);
}

}  // namespace

std::uint64_t get_vram_bytes(const HostRoot& root, const Gpu& gpu) {
  return root.read_number<std::uint64_t>(gpu.pci.path + "/mem_info_vram_total").value_or(0);
}

const CardPort* find_current_port(const Hardware& hardware, const RailMemory& rail) {
  const auto ports = hardware.list_ports();
  const auto found = std::ranges::find(ports, &rail, &CardPort::remembered);
  return found == ports.end() ? nullptr : *found;
}

const RailMemory* MissingDevices::find_rail_memory(const CardPort& port) const {
  const auto found = successors.find(&port);
  return found == successors.end() ? port.remembered : found->second;
}

MissingDevices find_losses(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                           const NodeMemory& memory, const std::vector<Rail>& rails) {
  MissingDevices losses;
  find_lost_gpus(root, hardware, options, memory, losses);

  std::vector<Rail> fresh = rails;
  std::erase_if(fresh, [](const Rail& rail) { return rail.port->remembered != nullptr; });
  for (const RailMemory& old : memory.rails) {
    const CardPort* port = find_current_port(hardware, old);
    if (port != nullptr && std::ranges::contains(rails, port, &Rail::port)) continue;
    const bool serves_no_gpu = !old.gpus.empty() && std::ranges::all_of(old.gpus, [&](PciAddress gpu) {
      return options.excludes(gpu);
    });
    if (serves_no_gpu || options.excludes(old.port, old.interface) || (port != nullptr && port->excluded)) {
      losses.excluded_rails.push_back(&old);
      continue;
    }
    const auto is_here = [&](PciAddress gpu) { return hardware.find_gpu(gpu) != nullptr; };
    if (port != nullptr && std::ranges::none_of(old.gpus, is_here)) continue;  // the loss is its GPU's
    const auto is_nearer = [&](const Rail& rail) {
      return old.gpus.contains(rail.gpu->pci.address) && rail.get_distance() < old.distance;
    };
    if (is_overruled(options, old) || (port != nullptr && is_healthy(*port)) ||
        std::ranges::any_of(fresh, is_nearer))
      continue;

    const auto successor = std::ranges::find_if(fresh, [&](const Rail& rail) {
      return port == nullptr && !losses.successors.contains(rail.port) &&
             can_replace(hardware, memory, rail, old);
    });
    if (successor != fresh.end()) {
      losses.successors[successor->port] = &old;
    } else {
      losses.rails.push_back(&old);
    }
  }
  return losses;
}

}  // namespace dmaready
