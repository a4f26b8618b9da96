#pragma once

#include <map>
#include <optional>
#include <string>

#include "probes/topology/missing_devices.h"

namespace dmaready {

struct RailState {
  double proper_bytes_per_second = 0;  // what its port should run at; 0 if unknown
  std::optional<Problem> problem;      // why it cannot be tested, or must not count
  std::optional<RailMemory> memory;    // none until it has been seen to work
};
using RailStates = std::map<const CardPort*, RailState>;

RailStates evaluate_rails(const Hardware& hardware, const ScanOptions& options, const NodeMemory& memory,
                          const std::vector<Rail>& rails, const MissingDevices& losses, Uptime now);

// Why a network card has no RDMA device, and what to do about it.
Problem explain_no_rdma_device(const Hardware& hardware, const PciDevice& card, Status status, Reason reason);

}  // namespace dmaready
