#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

// How one kind of test shows its measurements.
struct TransferColumns {
  Check check;
  std::string_view title;
  std::string_view device;  // the heading of the GPU's other end
  std::string_view inward;
  std::string_view outward;
  Direction outward_direction;
  std::optional<Mode> control;  // gets a column beside the other modes, and no row while it works
  bool with_gigabits = false;
};

// One row for each device and mode, with a column for each direction.
std::string format_transfer_table(const Findings& findings, const Inventory& inventory,
                                  const TransferColumns& columns);

}  // namespace dmaready
