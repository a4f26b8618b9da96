#pragma once

#include <string>

#include "core/model/problem.h"
#include "core/protocol/job.h"

namespace dmaready {

// HIP says "no device" whether a node is shut, the GPU is sick or its own compiler is missing. This finds out
// which, and adds it to what was `seen`.
Problem explain_no_device(const GpuTarget& gpu, const std::string& seen);

}  // namespace dmaready
