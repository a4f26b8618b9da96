#include "benchmarks/rdma/peer/test_sequence.h"

#include <algorithm>
#include <array>
#include <expected>
#include <format>
#include <utility>

#include "benchmarks/rdma/gpu_links.h"
#include "benchmarks/rdma/peer/local_gpu.h"
#include "benchmarks/rdma/peer/stream.h"

namespace dmaready {
namespace {

constexpr std::size_t kShortProbeBytes = 64;
constexpr Seconds kMaxLossyLap{2};

class TestSequence {
 public:
  TestSequence(const HostRoot& root, const RdmaJob& job, Channel& channel, Link& link, LocalGpu& gpu)
      : root_(root),
        job_(job),
        channel_(channel),
        link_(link),
        gpu_(gpu),
        with_host_(std::ranges::contains(job.modes, RdmaMode::host)),
        access_(RegionAccess::get_required_access(job.operation,
                                                  includes_direction(job, RdmaDirection::to_peer),
                                                  includes_direction(job, RdmaDirection::from_peer))) {}

  void run() {
    const auto climbed = run_stages();
    if (!climbed) fail(climbed.error());
    for (Observation& observation : figures_) channel_.report(std::move(observation));
    channel_.report_step("releasing the GPU and the NIC");
  }

 private:
  void fail(const Problem& problem) {
    if (std::exchange(failed_, true)) return;
    place_.problem = problem;
    // The parent knows what is of the fabric by its flows, and keeps it only if both ends stay.
    if (is_between_nodes(problem.reason)) place_.flows = link_.get_flows();
    for (Flow& flow : place_.flows) flow.passed = flow.passed && problem.reason == Reason::some_paths_fail;
    channel_.report(place_);
  }

  Attempt<> run_stages() {
    channel_.report_step("connecting to the other end");
    DMAREADY_TRY(link_.connect());
    channel_.report_step("a short write on each flow");
    DMAREADY_TRY(link_.probe(kShortProbeBytes, Reason::no_answer));
    channel_.report_step("a full packet on each flow");
    DMAREADY_TRY(link_.probe(convert_mtu_to_bytes(link_.get_route().mtu), Reason::long_packets_dropped));

    const auto other = link_.exchange({.on_gpu = gpu_.is_requested()});
    DMAREADY_TRY(other);
    const bool with_gpu = gpu_.is_requested() || other->on_gpu;
    if (with_host_ || !with_gpu) DMAREADY_TRY(run_on_host());
    if (!with_gpu || is_too_slow()) return {};
    if (gpu_.is_requested()) return run_on_gpu();
    // Host memory stands in for the GPU that this end lacks. It has its measurements for that already.
    const std::size_t own_figures = figures_.size();
    auto served = run_on_host();
    if (with_host_) figures_.resize(own_figures);
    return served;
  }

  // Loss this heavy has been named, and to go on would use up the worker's time. Both ends have the same
  // measurements.
  bool is_too_slow() const {
    const double lap_bytes = static_cast<double>(std::ranges::max(job_.sizes)) * job_.queue_pairs;
    return job_.sizes.size() == 1 && std::ranges::any_of(figures_, [&](const Observation& observation) {
             return observation.get_reason() == Reason::packet_loss &&
                    observation.get_rate() < lap_bytes / kMaxLossyLap.count();
           });
  }

  Attempt<> run_on_host() {
    place_ = {.mode = RdmaMode::host};
    channel_.report_step("host: registering memory");
    auto buffer = TestBuffer::allocate_on_host(link_.get_port(), compute_buffer_bytes(job_), access_);
    DMAREADY_TRY(buffer);
    return measure_both_directions(host_buffer_.emplace(std::move(*buffer)));
  }

  Attempt<> run_on_gpu() {
    host_buffer_.reset();
    auto buffer = gpu_.make_buffer(link_.get_port(), compute_buffer_bytes(job_), access_);
    if (!buffer) return {};  // it has said why, and the other end will be told that this one left
    const std::size_t first = figures_.size();
    GpuLinks links(root_, gpu_.get_address());
    auto measured = measure_both_directions(gpu_buffer_.emplace(std::move(*buffer)));
    links.sample();
    for (Observation& observation : std::span(figures_).subspan(first))
      std::get<RdmaDetails>(observation.measurement.value().figures).gpu_link_bytes_per_second =
          links.get_own_bytes_per_second();
    return measured;
  }

  Attempt<> measure_both_directions(const TestBuffer& buffer) {
    place_ = {.mode = buffer.get_mode()};
    // A key goes only to an end that has a use for it.
    const auto other =
        link_.exchange({.region = access_.get_remote_flags() != 0 ? buffer.get_region().get_remote_region()
                                                                  : RemoteRegion()});
    DMAREADY_TRY(other);
    if (!other->region) return std::unexpected(make_protocol_violation("offered no memory"));
    const Stream::Listener listener{[this](std::string what) { channel_.report_step(std::move(what)); },
                                    [this](const Problem& problem) { fail(problem); }};
    std::array ways{RdmaDirection::to_peer, RdmaDirection::from_peer};
    if (job_.end == RdmaEnd::follower) std::ranges::reverse(ways);
    for (const RdmaDirection direction : ways) {
      if (!includes_direction(job_, direction) || is_too_slow()) continue;
      place_.direction = direction;
      auto observed = Stream(root_, job_, link_, buffer, *other->region, direction, listener).measure();
      DMAREADY_TRY(observed);
      figures_.append_range(*observed);
    }
    return {};
  }

  const HostRoot& root_;
  const RdmaJob& job_;
  Channel& channel_;
  Link& link_;
  LocalGpu& gpu_;
  bool with_host_;
  RegionAccess access_;
  // They last until a fault has been reported, since releasing one can hang.
  std::optional<TestBuffer> host_buffer_;
  std::optional<TestBuffer> gpu_buffer_;
  Observation place_;  // the mode and direction of the rung
  Observations figures_;
  bool failed_ = false;
};

}  // namespace

void run_test_sequence(const Job& job, const RdmaJob& test, Channel& channel) {
  channel.report_step(std::format("opening {} and making queue pairs", test.nic));
  LocalGpu gpu(job, test, channel);
  const HostRoot root(job.host_root);
  auto link = Link::open(root, test, channel);
  if (!link) return channel.report({.problem = link.error()});
  channel.send(find_verbs_provider(*link->get_port().context));
  TestSequence(root, test, channel, *link, gpu).run();
}

}  // namespace dmaready
