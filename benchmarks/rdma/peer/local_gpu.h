#pragma once

#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "benchmarks/rdma/test_buffer.h"
#include "benchmarks/worker/channel.h"

namespace dmaready {

// The GPU at this end of a run between nodes, if the job has one. Its runtime starts in the background.
class LocalGpu {
 public:
  LocalGpu(const Job& job, const RdmaJob& test, Channel& channel);

  bool is_requested() const { return !modes_.empty(); }
  PciAddress get_address() const { return address_; }

  // In the first mode that registers. If none does, it has reported why of each. Call it once.
  std::optional<TestBuffer> make_buffer(const OpenPort& port, std::size_t bytes, RegionAccess access);

 private:
  Channel& channel_;
  std::vector<RdmaMode> modes_;
  PciAddress address_;
  std::future<Attempt<std::unique_ptr<Device>>> opening_;
  Attempt<std::unique_ptr<Device>> device_;
};

}  // namespace dmaready
