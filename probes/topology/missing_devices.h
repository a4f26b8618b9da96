#pragma once

#include <map>
#include <vector>

#include "probes/topology/layout.h"

namespace dmaready {

inline constexpr const char* kRepairOrForgetFix =
    "Read dmesg for PCIe errors, then power-cycle the node and reseat the card. If the change is meant, run "
    "dmaready forget.";

// How the hardware falls short of what is remembered. Firmware may renumber the buses and an operator may
// move a card, so a new device that is no worse takes the place of one that has gone.
struct MissingDevices {
  std::vector<const GpuMemory*> gpus;
  std::vector<const RailMemory*> rails;  // gone, or here but broken and no longer chosen
  // Excluded, so they are no loss; but they are still remembered, and they explain a gap.
  std::vector<const GpuMemory*> excluded_gpus;
  std::vector<const RailMemory*> excluded_rails;
  std::map<const CardPort*, const RailMemory*> successors;

  // What is remembered of this port, or of the one that it replaces. Null if nothing is.
  const RailMemory* find_rail_memory(const CardPort& port) const;
};

MissingDevices find_losses(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                           const NodeMemory& memory, const std::vector<Rail>& rails);

// The port that is remembered as this rail; null if it has gone or become another kind.
const CardPort* find_current_port(const Hardware& hardware, const RailMemory& rail);

std::uint64_t get_vram_bytes(const HostRoot& root, const Gpu& gpu);

}  // namespace dmaready
