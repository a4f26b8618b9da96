#include "benchmarks/rdma/dmabuf_export.h"

#include <unistd.h>

#include <expected>
#include <format>

#include "benchmarks/gpu/device.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr std::size_t kExportedBytes = 2 << 20;

Attempt<> export_some_memory(const GpuTarget& gpu, Channel& channel) {
  channel.report_gpu_step("opening the GPU");
  const auto device = open_gpu(gpu);
  DMAREADY_TRY(device);
  channel.report_gpu_step("exporting GPU memory as a dma-buf");
  const auto memory = (*device)->allocate(kExportedBytes);
  DMAREADY_TRY(memory);
  const auto exported = (*device)->export_dmabuf(memory->get(), kExportedBytes);
  DMAREADY_TRY(exported);
  // A dma-buf tells its size in this way alone.
  const off_t size = ::lseek(exported->descriptor.get(), 0, SEEK_END);
  if (size >= 0 && static_cast<std::uint64_t>(size) >= exported->offset + kExportedBytes) return {};
  return std::unexpected(
      Problem{Status::fail, Reason::dmabuf_export_failed,
              std::format("the exported descriptor has size {}, too small for {} at offset {}", size,
                          format_bytes(kExportedBytes), exported->offset)});
}

}  // namespace

void run_test(const Job& job, const ExportJob& /*test*/, Channel& channel) {
  if (job.gpus.empty())
    return channel.report({.problem = Problem{Status::unsupported, Reason::no_gpu, "no GPU was chosen"}});
  if (const auto exported = export_some_memory(job.gpus.front(), channel); !exported)
    return channel.report({.problem = exported.error()});
  channel.report({.note = std::format("exported {} of VRAM as a dma-buf; no NIC to import it",
                                      format_bytes(kExportedBytes))});
}

}  // namespace dmaready
