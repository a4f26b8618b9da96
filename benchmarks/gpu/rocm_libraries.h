#pragma once

#include <span>
#include <string_view>

#include "benchmarks/worker/library.h"

namespace dmaready {

// From LD_LIBRARY_PATH, else from ROCM_PATH, else the newest that is installed.
Attempt<Library> load_hip();

// Another of ROCm's libraries, newest soname first. After LD_LIBRARY_PATH, the one beside HIP wins.
Attempt<Library> load_rocm_library(std::span<const std::string_view> sonames);

}  // namespace dmaready
