#include "benchmarks/rdma/mode_run.h"

#include <algorithm>
#include <format>
#include <limits>

#include "benchmarks/rdma/gpu_links.h"
#include "benchmarks/rdma/traffic_clock.h"
#include "benchmarks/rdma/verification.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

// For a buffer that the driver moves to host memory, and pins there.
constexpr std::size_t kMaxEvictedRegionBytes = 16 << 20;
// Here no runtime is starting meanwhile, so the pass is all delay. Only a software NIC needs this long.
constexpr Seconds kMaxPassWithoutGpu{0.1};

// A NIC reaches only the VRAM behind the BAR, and the driver needs most of a small one.
std::size_t get_bar_budget(const HostRoot& root, PciAddress gpu) {
  const auto visible =
      root.read_number<std::size_t>(std::format("/sys/bus/pci/devices/{}/mem_info_vis_vram_total", gpu));
  return visible ? *visible / 4 : std::numeric_limits<std::size_t>::max();
}

RdmaDetails& get_figures(Observation& observation) {
  return std::get<RdmaDetails>(observation.measurement.value().figures);
}

}  // namespace

void ModeRun::report_step(std::string_view what, bool gpu_only) const {
  listener_.on_step({std::format("{}: {}", get_name(mode_), what), gpu_only});
}

std::string ModeRun::describe_messages(std::size_t bytes) const {
  return std::format("RDMA {}s of {}", get_name(job_.operation), format_bytes(bytes));
}

void ModeRun::fail(RdmaDirection direction, std::size_t message_bytes, Problem problem, Seconds duration) {
  problem.message = std::format("{}: {}", describe_messages(message_bytes), problem.message);
  listener_.on_result(
      {.mode = mode_, .direction = direction, .problem = std::move(problem), .duration = duration});
  std::erase(sound_, direction);
}

void ModeRun::sweep(const Buffer& far, RdmaDirection direction,
                    const std::function<void(Observation&)>& look) {
  sound_.push_back(direction);
  for (const auto size : job_.sizes) {
    report_step(std::format("{} {}", get_name(direction), describe_messages(size)));
    const TrafficClock clock;
    Observation observation{.mode = mode_, .direction = direction};
    const auto timed = loopback_.measure(far, direction, size, [&] { look(observation); });
    observation.duration = clock.get_elapsed();
    // The sizes after it would only say the same.
    if (!timed) return fail(direction, size, timed.error(), observation.duration);
    observation.measurement = {timed->bytes_per_second, timed->figures};
    held_.push_back(std::move(observation));
  }
}

void ModeRun::verify(const Buffer& far, std::size_t far_bytes) {
  double slowest = std::numeric_limits<double>::max();
  for (const RdmaDirection direction : sound_) {
    double best = 0;
    for (const Observation& observation : held_) {
      if (observation.direction == direction) best = std::max(best, observation.get_rate().value_or(0));
    }
    slowest = std::min(slowest, best);
  }
  VerificationPlan plan(far_bytes, slowest);
  if (job_.modes == std::vector{RdmaMode::host}) plan.time_limit = kMaxPassWithoutGpu;
  report_step(std::format("checking {} over {}", describe_messages(plan.message_bytes),
                          format_bytes(plan.region_bytes)));
  verified_bytes_ =
      verify_every_message(loopback_, far, plan, sound_, [&](RdmaDirection direction, Problem problem) {
        fail(direction, plan.message_bytes, std::move(problem));
        std::erase_if(held_,
                      [&](const Observation& observation) { return observation.direction == direction; });
      });
}

bool ModeRun::verify_on_large_buffer(const Buffer& timed, std::size_t most_bytes) {
  const bool evicted = std::ranges::contains(held_, Tristate::no, &Observation::direct);
  if (evicted) most_bytes = std::min(most_bytes, kMaxEvictedRegionBytes);
  for (std::size_t bytes = VerificationPlan::kFullRegionBytes; bytes > loopback_.get_buffer_bytes();
       bytes /= 4) {
    if (bytes > most_bytes) continue;
    const auto pass_over = [&](std::string_view why) {
      if (region_note_.empty())
        region_note_ = std::format("a buffer of {} could not be verified: {}", format_bytes(bytes), why);
    };
    report_step(std::format("allocating {} of GPU memory", format_bytes(bytes)), true);
    auto buffer = GpuBuffer::allocate(timed.device, bytes);
    if (buffer) report_step(std::format("registering {} of GPU memory", format_bytes(bytes)));
    const auto registered = buffer.and_then([&](GpuBuffer& one) {
      return one.register_with(loopback_.get_port(), mode_, RegionAccess::get_full_access());
    });
    if (!registered) {
      pass_over(registered.error().message);
      continue;
    }
    // Anywhere but where the timed buffer was, it would prove another path.
    const auto on_timed_path = [&] { return evicted || buffer->get_residence().in_vram != Tristate::no; };
    if (on_timed_path()) {
      verify({timed.device, buffer->get_region(), timed.staging}, bytes);
      if (sound_.empty() || on_timed_path()) return true;
    }
    pass_over("it left VRAM");
  }
  return false;
}

void ModeRun::report_figures() {
  for (Observation& observation : held_) {
    auto& verified = get_figures(observation).verified_bytes;
    const auto is_its = [&](RdmaDirection direction) { return observation.direction == direction; };
    if (std::ranges::any_of(sound_, is_its)) verified = verified.value_or(0) + verified_bytes_;
    add_remark(observation, region_note_);
    add_remark(observation, loopback_.get_address_note());
    listener_.on_result(observation);
  }
}

Attempt<> ModeRun::run_on_host() {
  const std::size_t bytes = loopback_.get_buffer_bytes();
  report_step("registering memory");
  const auto buffer =
      TestBuffer::allocate_on_host(loopback_.get_port(), bytes, RegionAccess::get_full_access());
  DMAREADY_TRY(buffer);
  const Buffer far = buffer->get_view();
  sweep(far, RdmaDirection::loopback, [](Observation& /*seen*/) {});
  if (!sound_.empty()) verify(far, bytes);
  report_figures();
  return {};
}

Attempt<> ModeRun::run_on_gpu(Device& gpu, PciAddress address) {
  const std::size_t bytes = loopback_.get_buffer_bytes();
  // Each mode has its own, since the driver may have moved the last one.
  const auto buffer = TestBuffer::allocate_on_gpu(
      gpu, loopback_.get_port(), mode_, bytes, RegionAccess::get_full_access(),
      [this](std::string_view what, bool gpu_only) { report_step(what, gpu_only); });
  DMAREADY_TRY(buffer);
  const Buffer far = buffer->get_view();

  GpuLinks links(root_, address);
  for (const RdmaDirection direction : job_.directions) {
    sweep(far, direction, [&](Observation& observation) {
      links.sample();
      buffer->record_residence(observation, root_, loopback_.get_port());
    });
  }
  if (!sound_.empty() && !verify_on_large_buffer(far, get_bar_budget(root_, address))) verify(far, bytes);

  for (Observation& observation : held_) {
    get_figures(observation).gpu_link_bytes_per_second = links.get_own_bytes_per_second();
    const auto shortfall = links.find_link_bottleneck(observation.get_rate().value_or(0));
    if (shortfall && observation.problem) add_remark(observation, shortfall->message);
    if (!observation.problem) observation.problem = shortfall;
  }
  report_figures();
  report_step("releasing GPU memory");
  return {};
}

}  // namespace dmaready
