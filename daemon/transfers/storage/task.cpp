#include "daemon/transfers/storage/task.h"

#include <algorithm>

namespace dmaready {

Task make_storage_task(const HostScan& scan, const std::vector<Gpu>& gpus, StorageJob job) {
  job.kernel_release = scan.kernel.release;
  job.p2pdma = scan.kernel.p2pdma;
  job.p2pdma_unsafe = scan.kernel.p2pdma_unsafe;
  for (const Gpu& gpu : gpus) {
    if (std::ranges::any_of(gpu.partitions, &Partition::supports_ais))
      job.gpus_with_ais.push_back(gpu.pci.address);
  }
  const Subject subject{.check = Check::storage,
                        .gpu = gpus.size() == 1 ? std::optional(gpus.front().pci.address) : std::nullopt,
                        .volume = job.directory};
  Task task = make_task(scan, subject, gpus, std::move(job));
  task.claim.shared.insert("/sys");  // one storage test at a time on the whole host
  return task;
}

}  // namespace dmaready
