#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/rdma/gpu_buffer.h"
#include "benchmarks/rdma/loopback.h"
#include "core/protocol/job.h"

namespace dmaready {

// Tests one mode: times each direction and size, then checks every message of an untimed pass. A failure is
// reported as soon as it is seen, and measurements only after that pass, which can void them.
class ModeRun {
 public:
  struct Listener {
    std::function<void(Step)> on_step;
    std::function<void(Observation)> on_result;
  };

  ModeRun(const HostRoot& root, const RdmaJob& job, Loopback& loopback, RdmaMode mode, Listener listener)
      : root_(root), job_(job), loopback_(loopback), mode_(mode), listener_(std::move(listener)) {}

  // A problem that is returned stopped the whole mode.
  Attempt<> run_on_host();
  Attempt<> run_on_gpu(Device& gpu, PciAddress address);

 private:
  void report_step(std::string_view what, bool gpu_only = false) const;
  std::string describe_messages(std::size_t bytes) const;
  void fail(RdmaDirection direction, std::size_t message_bytes, Problem problem, Seconds duration = {});

  // `look` may add to an observation as its traffic ends.
  void sweep(const Buffer& far, RdmaDirection direction, const std::function<void(Observation&)>& look);
  void verify(const Buffer& far, std::size_t far_bytes);
  // False if no buffer larger than the timed one could serve.
  bool verify_on_large_buffer(const Buffer& timed, std::size_t most_bytes);
  void report_figures();

  const HostRoot& root_;
  const RdmaJob& job_;
  Loopback& loopback_;
  RdmaMode mode_;
  Listener listener_;

  std::vector<RdmaDirection> sound_;  // those in which nothing has failed
  Observations held_;                 // each has a measurement
  std::uint64_t verified_bytes_ = 0;
  std::string region_note_;
};

}  // namespace dmaready
