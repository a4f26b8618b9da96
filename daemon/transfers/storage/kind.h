#pragma once

#include <memory>

#include "daemon/plan/kind.h"

namespace dmaready {

// Verified I/O between each GPU and each configured directory.
std::shared_ptr<TestKind> make_storage_kind();

// Those of --storage-dir.
std::vector<std::string> get_storage_directories(const Kinds& kinds, const std::string& host_root);

}  // namespace dmaready
