#include "benchmarks/rdma/loopback_run.h"

#include <expected>
#include <format>
#include <optional>
#include <string_view>
#include <vector>

#include "benchmarks/rdma/mode_run.h"
#include "benchmarks/worker/background.h"

namespace dmaready {
namespace {

using OpenedGpu = Attempt<std::unique_ptr<Device>>;

// What the control tells of a failure on the GPU's path. One that failed in another way tells nothing.
std::string_view interpret_control_result(const Observation& control, const Problem& failure) {
  if (control.is_working()) return "; the host-memory control passed, so the fault is on the GPU's path";
  if (control.get_reason() != failure.reason) return "";
  if (failure.reason == Reason::data_mismatch)
    return "; the host-memory control failed too, so suspect the NIC";
  return "; the host-memory control failed too, so the GPU is not the cause";
}

class RdmaTest {
 public:
  RdmaTest(const HostRoot& root, const RdmaJob& job, Channel& channel, Loopback& loopback)
      : root_(root), job_(job), channel_(channel), loopback_(loopback) {}

  void run(const std::vector<GpuTarget>& gpus) {
    std::vector<RdmaMode> gpu_modes = job_.modes;
    const bool with_control = std::erase(gpu_modes, RdmaMode::host) != 0;
    // The runtime takes longer to start than the control takes to run, and moves no data meanwhile.
    std::future<OpenedGpu> opening;
    if (!gpu_modes.empty() && !gpus.empty()) {
      doing_ = ", while the GPU runtime starts";
      channel_.report_step("starting the GPU runtime");
      opening = start_in_background([gpu = gpus.front()] { return open_gpu(gpu); });
    }
    if (with_control) report_problem(RdmaMode::host, make_mode_run(RdmaMode::host).run_on_host());
    doing_.clear();

    OpenedGpu gpu = std::unexpected(Problem{Status::unsupported, Reason::no_gpu, "no GPU was chosen"});
    if (opening.valid()) {
      channel_.report_gpu_step("starting the GPU runtime");
      gpu = opening.get();
    }
    for (const RdmaMode mode : gpu_modes) {
      report_problem(mode, gpu.and_then([&](const auto& device) {
        return make_mode_run(mode).run_on_gpu(*device, gpus.front().address);
      }));
    }
    channel_.report_step("releasing the GPU and the NIC");
  }

 private:
  ModeRun make_mode_run(RdmaMode mode) {
    const auto announce = [this](const Step& step) {
      channel_.send(Step{step.text + doing_, step.gpu_only});
    };
    return {root_, job_, loopback_, mode, {announce, [this](Observation observation) {
                                             report(std::move(observation));
                                           }}};
  }

  void report(Observation observation) {
    if (observation.mode == RdmaMode::host) {
      if (!control_ || control_->is_working()) control_ = observation;
    } else if (observation.problem && observation.problem->status == Status::fail && control_) {
      observation.problem->message += interpret_control_result(*control_, *observation.problem);
    }
    channel_.report(std::move(observation));
  }

  void report_problem(RdmaMode mode, const Attempt<>& outcome) {
    if (!outcome) report({.mode = mode, .problem = outcome.error()});
  }

  const HostRoot& root_;
  const RdmaJob& job_;
  Channel& channel_;
  Loopback& loopback_;
  std::string doing_;  // in the background
  std::optional<Observation> control_;
};

}  // namespace

void run_loopback(const Job& job, const RdmaJob& test, Channel& channel) {
  channel.report_step(std::format("opening {} and connecting queue pairs", test.nic));
  const HostRoot root(job.host_root);
  auto loopback = Loopback::open(root, test);
  if (!loopback) return channel.report({.problem = loopback.error()});
  channel.send(find_verbs_provider(*loopback->get_port().context));
  RdmaTest(root, test, channel, *loopback).run(job.gpus);
}

}  // namespace dmaready
