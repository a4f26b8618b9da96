#pragma once

#include <vector>

#include "core/model/problem.h"
#include "core/model/storage.h"
#include "probes/storage/direct_storage.h"

namespace dmaready {

// How far the library had got when it gave up.
enum class LibraryStage { opening, open };

// Makes what the library said into what the operator needs. In direct mode it lists the causes, and takes
// its reason and fix from the likeliest that could strike at that stage, unless it brings a fix of its own.
Problem explain_refusal(Problem refusal, StorageMode mode, LibraryStage stage,
                        const std::vector<RefusalCause>& causes);

}  // namespace dmaready
