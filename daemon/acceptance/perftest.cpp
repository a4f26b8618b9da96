#include "daemon/acceptance/perftest.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <future>

#include "core/base/text.h"
#include "daemon/acceptance/loopback_only.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

using PerftestArguments = std::vector<std::string>;

constexpr double kPerftestSeconds = 1;
constexpr double kMinPerftestIterations = 5;

PerftestArguments make_gpu_memory_flags(GpuVendor vendor, RdmaMode mode) {
  const std::string flag = vendor == GpuVendor::amd ? "--use_rocm" : "--use_cuda";
  // It is left one GPU to see.
  if (mode == RdmaMode::peermem) return {flag + "=0"};
  return {flag + "=0", flag + "_dmabuf"};
}

// Where a P_Key stands in the port's table, which is how perftest takes it.
std::optional<int> find_index_of_pkey(const HostRoot& root, const RdmaJob& job, std::uint16_t pkey) {
  for (int index = 0;; ++index) {
    const auto path = std::format("/sys/class/infiniband/{}/ports/{}/pkeys/{}", job.nic, job.port, index);
    const auto entry = root.read_number<std::uint16_t>(path, 16);
    if (!entry) return std::nullopt;
    if (entry == pkey) return index;
  }
}

}  // namespace

// The last line that is a number: the GPU back ends print lines of their own.
Result<double> parse_perftest_figure(std::string_view output) {
  std::optional<double> gigabits;
  for (const auto line : split(output, '\n')) {
    if (const auto number = parse_number<double>(line)) gigabits = number;
  }
  if (!gigabits || !std::isnormal(*gigabits) || *gigabits < 0) return make_error("printed no bandwidth");
  return *gigabits * kGigabyte / 8;
}

Result<> Perftest::has_memory_for(const Task& task) const {
  const RdmaMode mode = std::get<RdmaJob>(task.test).modes.front();
  if (mode == RdmaMode::host || task.gpus.empty()) return {};
  for (const auto& flag : make_gpu_memory_flags(task.gpus.front().vendor, mode))
    DMAREADY_TRY(require_feature(flag.substr(0, flag.find('='))));
  return {};
}

Result<> Perftest::check_supported(const Task& task) const {
  DMAREADY_TRY(has_memory_for(task));
  if (can_bind()) return {};
  const auto isolated = std::async(std::launch::async, enter_private_network).get();
  if (isolated) return {};
  return make_error("this perftest would listen on every address, and only root can confine it ({})",
                    isolated.error().message);
}

Result<> Perftest::check_supported(const Task& task, const End& end) const {
  if (end.serves && !end.address.empty() && !can_bind())
    return make_error("this perftest would listen on every address, despite --bind");
  return has_memory_for(task);
}

Result<ToolRun::Process*> Perftest::start(ToolRun& run, const Job& job, const Observation& ours,
                                          const End& end) const {
  const auto& test = std::get<RdmaJob>(job.test);
  Arguments words = make_common_arguments(HostRoot(job.host_root), test, ours, end.port);
  // A loopback's client is confined like its server.
  if (!end.address.empty() && (end.serves || !test.end) && can_bind())
    words.push_back("--bind_source_ip=" + end.address);
  if (test.modes.front() != RdmaMode::host && !job.gpus.empty())
    words.append_range(make_gpu_memory_flags(job.gpus.front().vendor, test.modes.front()));
  if (!end.serves) words.push_back(end.address);
  auto process = run.start(job, words);
  DMAREADY_TRY(process);
  if (end.serves)
    DMAREADY_TRY(run.await(**process, [&] { return is_listening((*process)->child->get_pid(), end.port); }));
  return process;
}

Result<std::vector<double>> Perftest::measure(ToolRun& run, const Job& job, const Observation& ours) const {
  if (!can_bind()) DMAREADY_TRY(enter_private_network());
  const auto port = find_free_loopback_port();
  DMAREADY_TRY(port);
  // The client writes to the server, so the direction says which end has the GPU.
  const bool gpu_sends = std::get<RdmaJob>(job.test).directions.front() == RdmaDirection::from_gpu;
  Job host_end = job;
  host_end.gpus.clear();
  host_end.yield_to_jobs = false;

  DMAREADY_TRY(start(run, gpu_sends ? host_end : job, ours, {true, "127.0.0.1", *port}));
  const auto client = start(run, gpu_sends ? job : host_end, ours, {false, "127.0.0.1", *port});
  DMAREADY_TRY(client);
  DMAREADY_TRY(run.await(**client));
  return parse_perftest_figure((*client)->output).transform([](double rate) { return std::vector{rate}; });
}

Perftest::Arguments Perftest::make_common_arguments(const HostRoot& root, const RdmaJob& job,
                                                    const Observation& ours, int port) const {
  const double bytes_in_iteration = static_cast<double>(job.sizes.front()) * job.queue_pairs;
  // Our test keeps a shorter queue on a slow NIC. Where it failed, a few messages show whether perftest
  // works.
  const auto* const figures = ours.get_figures<RdmaDetails>();
  const double depth = figures != nullptr ? figures->depth_used.value_or(job.depth) : kMinPerftestIterations;
  // With fewer iterations than its depth, perftest lowers the depth.
  const double iterations = std::max(
      {ours.get_rate().value_or(0) * kPerftestSeconds / bytes_in_iteration, depth, kMinPerftestIterations});
  PerftestArguments words = {program,
                             "--ib-dev=" + job.nic,
                             std::format("--ib-port={}", job.port),
                             std::format("--size={}", job.sizes.front()),
                             std::format("--qp={}", job.queue_pairs),
                             std::format("--tx-depth={:.0f}", depth),
                             std::format("--iters={:.0f}", iterations),
                             std::format("--port={}", port),
                             "--CPU-freq",
                             "--noPeak",
                             "--report_gbits",
                             "--output=bandwidth"};
  if (const auto gid = figures != nullptr ? figures->gid_index : job.addressing.gid_index)
    words.push_back(std::format("--gid-index={}", *gid));
  if (const auto index =
          figures != nullptr && figures->pkey ? find_index_of_pkey(root, job, *figures->pkey) : std::nullopt)
    words.push_back(std::format("--pkey_index={}", *index));
  if (job.addressing.traffic_class)
    words.push_back(std::format("--tclass={}", *job.addressing.traffic_class));
  return words;
}

}  // namespace dmaready
