#pragma once

#include "core/protocol/job.h"

namespace dmaready {

// Sets the storage libraries' variables, whatever was inherited. Call before any thread starts.
Attempt<> prepare_test(const Job& job, const StorageJob& test);

// Whether cuFile is told to use the kernel's P2PDMA in place of nvidia-fs.
bool cufile_uses_p2pdma();

}  // namespace dmaready
