#pragma once

#include <vector>

#include "daemon/plan/task.h"

namespace dmaready {

// Which of a test's devices answers for its bad news.
enum class FaultyComponent { gpu, port };

// Where bad news belongs once a boot has renumbered the buses, or a card has changed slots. `subject` itself
// if its devices have not moved, or its culprit is not to be found.
Subject find_subject_after_moves(const Subject& subject, const DeviceIds& ids, FaultyComponent culprit,
                                 const HostScan& scan, const std::vector<Task>& tasks);

}  // namespace dmaready
