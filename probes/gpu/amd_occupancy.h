#pragma once

// Whether an AMD GPU may be tested, from KFD's and amdgpu's files. Only a live process makes it gpu_busy.

#include <optional>

#include "probes/gpu/occupancy.h"

namespace dmaready {

// `just_tested`: the engines may still show our own load, and KFD may still list our worker. The call then
// waits a moment for that entry to go.
std::optional<Deferral> check_amd_use_before_test(const HostRoot& root, const Gpu& gpu, JobDetector& detector,
                                                  bool just_tested);
std::optional<Deferral> check_amd_use_during_test(const HostRoot& root, const Gpu& gpu, JobDetector& detector,
                                                  int worker_pid);

// Why the driver will not read the GPU, as in a reset. It wakes no GPU.
std::optional<Problem> find_amd_driver_error(const HostRoot& root, const Gpu& gpu);

// Whether the driver shows most of the GPU's memory as taken.
bool is_amd_memory_full(const HostRoot& root, const Gpu& gpu);

}  // namespace dmaready
