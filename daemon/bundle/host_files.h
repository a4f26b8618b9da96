#pragma once

#include <functional>
#include <string>

#include "daemon/bundle/bundle.h"
#include "probes/host/host_root.h"

namespace dmaready {

// Runs `probe` on the host, and returns what it looked at. Unpacked, that works as a host root. Kernel
// addresses and the machine's own identifiers are left out, and so is the text of any file that `probe` did
// not read.
Bundle bundle_host_files(const std::string& host_root, const std::function<void(const HostRoot&)>& probe);

}  // namespace dmaready
