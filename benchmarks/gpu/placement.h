#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/finding.h"

namespace dmaready {

// What one process holds on one GPU. Other processes' allocations are not in it.
struct Placement {
  std::uint64_t vram_bytes = 0;
  std::uint64_t gtt_bytes = 0;  // host memory that the GPU has mapped

  bool operator==(const Placement&) const = default;
};

// Sums the DRM clients in a process's fdinfo directory that belong to the GPU at `address`.
std::optional<Placement> read_placement(const std::string& fdinfo_directory, std::string_view address);

// Samples over the life of one buffer.
struct PlacementHistory {
  std::optional<Placement> before_allocation;
  std::optional<Placement> after_allocation;
  std::optional<Placement> before_registration;
  std::optional<Placement> while_registered;
};

struct Residence {
  Tristate in_vram = Tristate::unknown;
  std::string evidence;
};

Residence evaluate_residence(const PlacementHistory& history, std::size_t buffer_bytes, bool integrated);

}  // namespace dmaready
