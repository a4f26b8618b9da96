// Random lives of a node. The oracle is what was planted, and shares no code with the verdict.

#include <format>
#include <random>

#include "tests/daemon/node.h"

namespace dmaready {
namespace {

enum class Planted { nothing, slow, crash, corrupt, no_memory, wedged, port_down, narrow_link };

class Life {
 public:
  explicit Life(unsigned seed)
      : random_(seed), gpus_(1 + pick(3)), node(gpus_.size(), {{"probe-interval", "10m"}}) {
    node.worker = [this](const StartTest& start) { return work(start); };
    node.run();
  }

  void step() {
    GpuTruth& gpu = gpus_[pick(gpus_.size())];
    const std::size_t event = pick(16);
    if (event == 0 && gpu.fault == Planted::nothing) {
      gpu.fault = static_cast<Planted>(1 + pick(7));
      gpu.idle_with_fault = {};
      gpu.shown = false;
      spotless_ = false;
    } else if (event <= 2) {
      gpu.fault = Planted::nothing;
    } else if (event <= 5) {
      gpu.job = gpu.job ? std::nullopt : std::optional(node.now.uptime);
      gpu.idle_with_fault = {};
    } else if (event == 6) {
      set_pause(!paused_ && pick(2) == 0);
    } else if (event == 7) {
      node.skip(Seconds(pick(120)));
      node.restart();
    } else if (event == 8) {
      for (GpuTruth& each : gpus_) each.job.reset();
      spotless_ = spotless_ && !paused_;
      node.reboot();
    } else if (event == 9) {
      const std::size_t index = &gpu - gpus_.data();
      node.scan.inventory.nics[index].name = node.scan.pairs[index].port.name += "x";
    } else if (event == 10 && !paused_) {
      retest();
    }
    show_signs();
    if (event > 10) wait(Seconds(pick(4000)));
  }

  void mend_all() {
    for (GpuTruth& gpu : gpus_) gpu = {.corrupted = gpu.corrupted};
    set_pause(false);
    show_signs();
    if (std::ranges::any_of(gpus_, &GpuTruth::corrupted)) retest();
    wait(17min);
  }

  // A fault is in force, and a probe, a test or an idle hour has had the chance to show it.
  bool must_not_be_ready() const {
    return std::ranges::any_of(gpus_, [](const GpuTruth& gpu) {
      const bool seen_by_probes = gpu.fault == Planted::port_down || gpu.fault == Planted::narrow_link;
      return gpu.corrupted || seen_by_probes ||
             (gpu.fault != Planted::nothing && (gpu.shown || gpu.idle_with_fault > 45min));
    });
  }
  bool must_be_ready() const { return spotless_; }

 private:
  struct GpuTruth {
    Planted fault = Planted::nothing;
    bool shown = false;
    bool corrupted = false;
    Uptime corrupted_at;
    Seconds idle_with_fault{};
    std::optional<Uptime> job;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }

  void set_pause(bool paused) {
    paused_ = paused;
    node.scheduler->pause(paused ? Seconds(1000h) : Seconds(0), node.now);
    for (GpuTruth& gpu : gpus_) gpu.idle_with_fault = {};
  }

  void retest() {
    node.wait(Retests::kGap);
    in_retest_ = true;
    node.retest();
    in_retest_ = false;
  }

  void wait(Seconds length) {
    node.wait(length);
    for (GpuTruth& gpu : gpus_) {
      if (!gpu.job && !paused_) gpu.idle_with_fault += length;
      if (node.now.uptime - gpu.corrupted_at > 24h && node.find(Reason::data_mismatch) == nullptr)
        gpu.corrupted = false;
    }
  }

  void show_signs() {
    for (std::size_t index = 0; index < gpus_.size(); ++index) {
      node.set_port(index, gpus_[index].fault != Planted::port_down);
      node.scan.pairs[index].capacity_bytes_per_second =
          gpus_[index].fault == Planted::narrow_link ? 3e9 : 50e9;
    }
    node.run();
  }

  Round work(const StartTest& start) {
    GpuTruth& gpu = gpus_[Node::index_of(start.task)];
    if (gpu.job) return {Deferral{put_off(Reason::gpu_busy).why, gpu.job}};
    if (gpu.fault == Planted::wedged && !start.despite_load) return {put_off(Reason::gpu_load_unexplained)};
    gpu.shown = true;
    Observations observations = good();
    if (gpu.fault == Planted::slow || gpu.fault == Planted::narrow_link) observations = good(3, 3);
    if (gpu.fault == Planted::crash) observations = {planted(Status::fail, Reason::worker_crashed)};
    if (gpu.fault == Planted::wedged) observations = {planted(Status::fail, Reason::timed_out)};
    if (gpu.fault == Planted::no_memory)
      observations = {planted(Status::fail, Reason::gpu_memory_unavailable, RdmaMode::dmabuf)};
    if (in_retest_ && observations.size() > 1) gpu.corrupted = false;
    if (gpu.fault == Planted::corrupt) {
      observations = corrupt();
      gpu.corrupted = true;
      gpu.corrupted_at = node.now.uptime;
    }
    std::ranges::shuffle(observations, random_);
    return node.round_of(start.task, observations);
  }

  std::mt19937 random_;
  std::vector<GpuTruth> gpus_;
  bool paused_ = false;
  bool in_retest_ = false;
  bool spotless_ = true;  // nothing has been planted, and no reboot has gone untested

 public:
  Node node;
};

TEST(VerdictProperty, NeverReadyWhileAFaultShowsAndReadySoonAfterAllAreMended) {
  int condemned = 0;
  int spotless = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    Life life(seed);
    for (int step = 0; step < 80; ++step) {
      life.step();
      const Report& report = life.node.published;
      SCOPED_TRACE(std::format("seed {}, step {}: {}", seed, step, report.summary));
      ASSERT_FALSE(life.must_not_be_ready() && report.ready == Tristate::yes);
      ASSERT_FALSE(life.must_be_ready() && report.ready != Tristate::yes);
      ASSERT_EQ(report.reason.has_value(), report.ready != Tristate::yes);
      condemned += life.must_not_be_ready();
      spotless += life.must_be_ready();
    }
    life.mend_all();
    ASSERT_EQ(life.node.ready(), Tristate::yes) << "seed " << seed << ": " << life.node.published.summary;
  }
  EXPECT_GT(std::min(condemned, spotless), 300);
}

}  // namespace
}  // namespace dmaready
