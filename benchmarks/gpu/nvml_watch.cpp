#include "benchmarks/gpu/nvml_watch.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <thread>

#include "benchmarks/gpu/cuda_api.h"
#include "benchmarks/gpu/nvml_api.h"
#include "probes/gpu/occupancy.h"
#include "probes/host/host_root.h"
#include "probes/host/own_process.h"

namespace dmaready {
namespace {

constexpr auto kNvmlPollInterval = std::chrono::milliseconds(10);
constexpr auto kNvmlSampleAge = std::chrono::seconds(2);
constexpr std::uint64_t kMaxUnlistedBytes = 256 << 20;
constexpr unsigned kMaxNvmlProcesses = 256;

class NvmlWatch {
 public:
  NvmlWatch(const Job& job, Channel& channel) : job_(job), channel_(channel) {
    for (const auto* list : {&job.gpus, &job.neighbors}) {
      for (const auto& gpu : *list) {
        if (gpu.vendor != GpuVendor::nvidia) continue;
        gpus_.push_back({gpu.address, list == &job.neighbors, JobDetector(job.ignored_processes)});
      }
    }
  }

  bool is_needed() const { return !gpus_.empty(); }

  void check_before_test() {
    const auto api = NvmlApi::load();
    if (!api) {
      exit_with_deferral({Status::skipped, Reason::gpu_use_unknown, api.error().message,
                          "Give this process the driver's libnvidia-ml.so.1.", Fault::container});
    }
    api_ = *api;
    require_success(gpus_.front(), "nvmlInit", api_.nvmlInit_v2());

    const HostRoot root(job_.host_root);
    for (auto& gpu : gpus_) {
      require_success(gpu, "nvmlDeviceGetHandleByPciBusId",
                      api_.nvmlDeviceGetHandleByPciBusId_v2(gpu.address.to_string().c_str(), &gpu.handle));
      poll_gpu(gpu, root, /*may_be_open=*/false);
    }
  }

  [[noreturn]] void watch() {
    while (true) {
      std::this_thread::sleep_for(kNvmlPollInterval);
      const HostRoot root(job_.host_root);
      for (auto& gpu : gpus_) poll_gpu(gpu, root, /*may_be_open=*/!gpu.is_neighbor);
    }
  }

 private:
  struct WatchedDevice {
    PciAddress address;
    bool is_neighbor;
    JobDetector detector;
    void* handle = nullptr;
  };

  void poll_gpu(WatchedDevice& gpu, const HostRoot& root, bool may_be_open) const {
    if (gpu.handle == nullptr) return;
    const std::uint64_t used_before = get_used_bytes(gpu);
    const auto users = find_users(gpu);
    const auto who = may_be_open ? gpu.detector.check_during_test(root, users, ::getpid())
                                 : gpu.detector.check_before_test(root, users);
    if (who) yield_to_job(gpu, who->why.message);

    // NVML leaves out the processes of other PID namespaces, but their memory shows. So does our own
    // context's, a little before we are listed.
    if (may_be_open && !std::ranges::contains(users, ::getpid(), &GpuUser::host_pid)) return;
    // The lesser of two readings leaves out what came or went while the list was made.
    std::uint64_t unlisted = std::min(used_before, get_used_bytes(gpu));
    for (const GpuUser& user : users) unlisted -= std::min(unlisted, user.vram_bytes.value_or(unlisted));
    if (unlisted <= kMaxUnlistedBytes) return;
    yield_to_job(
        gpu, std::format("a process outside this PID namespace holds {} on the GPU", format_bytes(unlisted)));
  }

  // 0 where the list of processes is whole, or NVML does not say.
  std::uint64_t get_used_bytes(const WatchedDevice& gpu) const {
    NvmlApi::Memory memory;
    return nested_ && api_.nvmlDeviceGetMemoryInfo_v2(gpu.handle, &memory) == 0 ? memory.used : 0;
  }

  std::vector<GpuUser> find_users(const WatchedDevice& gpu) const {
    std::vector<GpuUser> users;
    for (const auto list :
         {api_.nvmlDeviceGetComputeRunningProcesses_v3, api_.nvmlDeviceGetGraphicsRunningProcesses_v3}) {
      std::vector<NvmlApi::Process> processes(kMaxNvmlProcesses);
      unsigned count = kMaxNvmlProcesses;
      const int status = list(gpu.handle, &count, processes.data());
      require_success(gpu, "listing the processes", status);
      processes.resize(status == 0 ? count : 0);
      for (const auto& process : processes) {
        GpuUser& user = users.emplace_back(GpuUser{.host_pid = static_cast<int>(process.pid)});
        if (process.memory_bytes != NvmlApi::kNotAvailable) user.vram_bytes = process.memory_bytes;
      }
    }
    if (std::ranges::any_of(users, [](const GpuUser& user) { return user.host_pid != ::getpid(); })) {
      mark_working(gpu, users);
    }
    return users;
  }

  // The GPU's own measurement would still show an earlier worker's load; these samples say whose it is. A GPU
  // in MIG mode has none, and then memory alone decides.
  void mark_working(const WatchedDevice& gpu, std::vector<GpuUser>& users) const {
    const auto since = std::chrono::system_clock::now().time_since_epoch() - kNvmlSampleAge;
    std::vector<NvmlApi::Sample> samples(kMaxNvmlProcesses);
    unsigned count = kMaxNvmlProcesses;
    const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(since).count();
    if (api_.nvmlDeviceGetProcessUtilization(gpu.handle, samples.data(), &count, microseconds) != 0) return;
    samples.resize(count);
    for (GpuUser& user : users) {
      user.has_queue = std::ranges::any_of(samples, [&user](const NvmlApi::Sample& sample) {
        return static_cast<int>(sample.pid) == user.host_pid && sample.engines_percent > 0;
      });
    }
  }

  void require_success(const WatchedDevice& gpu, std::string_view call, int status) const {
    if (status == 0) return;
    if (gpu.is_neighbor) return;  // its problem is no reason to leave this GPU untested
    // A GPU that has fallen off the bus or waits for a reset is not one whose use is merely unknown.
    const bool lost = status == NvmlApi::kGpuIsLost || status == NvmlApi::kResetRequired;
    const auto message =
        std::format("{} of {}: {} ({})", call, gpu.address, api_.nvmlErrorString(status), status);
    exit_with_deferral(lost ? Problem{Status::fail, Reason::gpu_not_responding, message}
                            : Problem{Status::skipped, Reason::gpu_use_unknown, message});
  }

  [[noreturn]] void yield_to_job(const WatchedDevice& gpu, const std::string& who) const {
    const Problem busy{Status::skipped, Reason::gpu_busy, who};
    exit_with_deferral(gpu.is_neighbor ? make_busy_neighbor_problem(gpu.address, busy) : busy);
  }

  [[noreturn]] void exit_with_deferral(Problem why) const {
    channel_.send(Deferral{std::move(why)});
    ::_exit(EXIT_SUCCESS);
  }

  const Job& job_;
  Channel& channel_;
  const bool nested_ = is_in_nested_pid_namespace();
  NvmlApi api_{};
  std::vector<WatchedDevice> gpus_;
};

}  // namespace

void yield_to_nvidia_jobs(const Job& job, Channel& channel) {
  NvmlWatch watch(job, channel);
  if (!watch.is_needed()) return;
  channel.report_step("asking NVML whether the GPU is in use");
  if (!job.gpus.empty() && job.gpus.front().vendor == GpuVendor::nvidia) {
    // Without CUDA the test opens nothing, and has the more useful thing to say.
    const auto cuda = CudaApi::load();
    if (!cuda) return;
    // This is slow, and takes nothing from a job: it makes no context.
    std::thread(cuda->cuInit, 0).detach();
  }
  watch.check_before_test();
  std::thread(&NvmlWatch::watch, std::move(watch)).detach();
}

}  // namespace dmaready
