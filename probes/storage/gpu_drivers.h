#pragma once

// What each vendor's drivers need for direct storage I/O, and lack here.

#include <optional>

#include "probes/storage/direct_storage.h"

namespace dmaready {

RefusalCauses find_amd_refusal_causes(const HostRoot& root, const StorageJob& job, PciAddress gpu,
                                      const std::optional<PciDevice>& pci, const LibraryProperties& facts);

RefusalCauses find_nvidia_refusal_causes(const HostRoot& root, const StorageJob& job, const Volume& volume,
                                         const LibraryProperties& facts);

}  // namespace dmaready
