#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "probes/host/host_root.h"

namespace dmaready {

// Says so if the NIC's driver pins dma-bufs and this amdgpu is too old to leave a pinned buffer in VRAM.
std::optional<std::string> explain_eviction(const HostRoot& root, std::uint32_t nic_vendor);

}  // namespace dmaready
