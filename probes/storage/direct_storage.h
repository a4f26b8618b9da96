#pragma once

#include <string>
#include <vector>

#include "core/protocol/job.h"
#include "probes/storage/volume.h"

namespace dmaready {

// Something that should, or may, keep storage I/O from going straight to a GPU.
struct RefusalCause {
  Reason reason = Reason::storage_bounced;
  std::string message;
  std::string fix;  // empty for the reason's usual one
  bool certain = true;
};
using RefusalCauses = std::vector<RefusalCause>;

// What only a process that has opened the GPU and a file can tell.
struct LibraryProperties {
  bool takes_o_direct = true;
  bool gpu_is_integrated = false;
  bool hip_lacks_file_calls = false;
  bool cufile_uses_p2pdma = false;
};

// The volume's come first, and the doubtful last. They explain a refusal; they never prevent a try.
RefusalCauses find_refusal_causes(const HostRoot& root, const StorageJob& job, const GpuTarget& gpu,
                                  const Volume& volume, const LibraryProperties& facts);

// Such as "xfs; nvme0n1 is NVMe; nvme0n1 on 0000:04:00.0 is at distance switch".
std::string describe_storage_path(const HostRoot& root, const GpuTarget& gpu, const Volume& volume);

}  // namespace dmaready
