#pragma once

#include <string>

#include "core/model/finding.h"

namespace dmaready {

// A row for each measurement, with perftest's columns.
std::string format_rdma_table(const Findings& findings);

// A grid of GPUs by NICs for each mode, direction and size.
std::string format_rdma_matrix(const Findings& findings);

}  // namespace dmaready
