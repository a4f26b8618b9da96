#pragma once

#include "daemon/plan/kind.h"

namespace dmaready {

// gpu_storage_direct for one GPU: some volume must be direct, and none may fail or be in doubt.
Evaluation evaluate_storage(const Evidence& gpu);

// Whether the directory is no longer on the filesystem that it was on. A filesystem that has since been
// mounted on or above it is taken as the better one. Device numbers and UUIDs play no part: a reboot can
// renumber a drive, and many nodes format their scratch drives at every boot.
bool has_left_filesystem(const ObservedVolume& before, const ObservedVolume& now);

}  // namespace dmaready
