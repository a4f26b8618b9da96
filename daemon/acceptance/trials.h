#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/plan/kind.h"

namespace dmaready {

// One path that both tools measure: a task with one mode.
struct ToolTrial {
  Task task;  // has a failed precondition if it cannot be tried
  std::optional<Mode> mode;
  std::vector<Direction> directions;  // each gives a measurement; an RDMA trial has one
};

// Each mode on each pair, and on each GPU and directory.
Result<std::vector<ToolTrial>> plan_trials(const HostScan& scan, const Settings& settings, const Kinds& kinds,
                                           std::uint64_t file_bytes);

// Each mode on each of the rails that two nodes have agreed.
std::vector<ToolTrial> plan_trials(const std::vector<Task>& rails);

}  // namespace dmaready
