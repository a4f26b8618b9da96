#pragma once

#include <string>
#include <vector>

#include "daemon/env/measured_path.h"

namespace dmaready {

enum class JobLibrary { rccl, ucx };
DMAREADY_NAMES(JobLibrary, "rccl", "ucx")

struct JobVariable {
  std::string name;
  std::string value;
  std::string why;
};

struct LibraryAdvice {
  JobLibrary library;
  std::vector<JobVariable> variables;
  // How a job with default settings would lose the direct path; empty if it would not.
  std::vector<std::string> by_default;
  std::vector<std::string> warnings;  // what no variable mends
};

// A job with a network namespace of its own numbers its GIDs differently.
LibraryAdvice make_library_advice(JobLibrary library, const MeasuredPath& path, bool own_network);

}  // namespace dmaready
