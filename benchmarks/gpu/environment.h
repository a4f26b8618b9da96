#pragma once

// What the GPU runtimes find when they start. Call each of these once, in this order, before any thread
// starts.

#include <span>

#include "core/protocol/job.h"

namespace dmaready {

// Gives them the job's directories, keeps them from reserving what a test never uses, and forbids their core
// dumps.
void configure_runtimes(const Job& job);

// Hides every other GPU from them, whatever was inherited. Leaves each AMD GPU with the one render node that
// they will open.
void show_only(std::span<GpuTarget> gpus);

}  // namespace dmaready
