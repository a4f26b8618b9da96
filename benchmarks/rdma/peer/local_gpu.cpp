#include "benchmarks/rdma/peer/local_gpu.h"

#include <format>

#include "benchmarks/worker/background.h"

namespace dmaready {

LocalGpu::LocalGpu(const Job& job, const RdmaJob& test, Channel& channel) : channel_(channel) {
  if (!job.gpus.empty()) modes_ = test.modes;
  std::erase(modes_, RdmaMode::host);
  if (modes_.empty()) return;
  address_ = job.gpus.front().address;
  opening_ = start_in_background([gpu = job.gpus.front()] { return open_gpu(gpu); });
}

std::optional<TestBuffer> LocalGpu::make_buffer(const OpenPort& port, std::size_t bytes,
                                                RegionAccess access) {
  channel_.report_gpu_step("starting the GPU runtime");
  device_ = opening_.get();
  Observations refusals;
  for (const RdmaMode mode : modes_) {
    const auto step = [&](std::string_view what, bool gpu_only) {
      channel_.send(Step{std::format("{}: {}", get_name(mode), what), gpu_only});
    };
    auto buffer = device_.and_then([&](const auto& device) {
      return TestBuffer::allocate_on_gpu(*device, port, mode, bytes, access, step);
    });
    if (buffer) return std::move(*buffer);
    refusals.push_back({.mode = mode, .problem = buffer.error()});
    // Another mode's success must not hide a GPU that spoils data.
    if (buffer.error().reason == Reason::data_mismatch) break;
  }
  for (Observation& observation : refusals) channel_.report(std::move(observation));
  return std::nullopt;
}

}  // namespace dmaready
