#pragma once

#include <optional>

#include "daemon/plan/outcome.h"

namespace dmaready {

struct FabricFloors {
  double warn_percent = 0;
  double fail_percent = 0;
};

// What one end of a rail can carry, in bytes a second. Zero is not known.
struct RailSpeed {
  double port = 0;
  double host = 0;  // its PCIe links
};

// The payload that the slower end can carry in packets of this size.
std::optional<double> compute_payload_ceiling(RailSpeed one, RailSpeed other, int mtu_bytes);

// Marks a measurement that is too far under the run's expected bandwidth.
void apply_fabric_floors(Observation& figure, const Measured& run, FabricFloors floors);

}  // namespace dmaready
