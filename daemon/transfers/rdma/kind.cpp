#include "daemon/transfers/rdma/kind.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <thread>

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "daemon/output/transfer_table.h"
#include "daemon/transfers/rdma/bench.h"
#include "daemon/transfers/rdma/causes.h"
#include "daemon/transfers/rdma/evaluation.h"
#include "daemon/transfers/rdma/review.h"
#include "daemon/transfers/rdma/task.h"
#include "probes/host/host_root.h"
#include "probes/nic/nics.h"

namespace dmaready {
namespace {

Result<std::uint16_t> parse_pkey(std::string_view text) {
  const auto key =
      text.starts_with("0x") ? parse_number<std::uint16_t>(text, 16) : parse_number<std::uint16_t>(text);
  if (key && (*key & 0x7fff) != 0) return *key;
  return make_error("'{}' is not a partition key such as 0x8012", text);
}

class RdmaKind final : public TestKind {
 public:
  KindInfo get_info() const override {
    using enum Capability;
    return {.check = Check::rdma,
            .capabilities = {gpu_rdma, gpu_rdma_dmabuf, gpu_rdma_peermem, gpu_rdma_direct},
            .interval = interval_,
            .uses_network = true,
            .figure_help = "The last verified RDMA loopback bandwidth."};
  }

  Options get_options(SettingGroup group) override {
    if (group == SettingGroup::daemon)
      return {
          {"rdma-interval", "DURATION", "15m", "Time between RDMA tests", store(interval_, parse_duration)}};
    if (group != SettingGroup::host) return {};
    return {
        {"floor-warn", "PERCENT", "80", "Warn under this share of a pair's expected bandwidth",
         store(warn_percent_, parse_percent)},
        {"floor-fail", "PERCENT", "50", "Fail a pair on one switch under this share",
         store(fail_percent_, parse_percent)},
        {"floor-fail-distant", "PERCENT", "25", "Fail any other pair under this share",
         store(distant_fail_percent_, parse_percent)},
        {"gid-index", "N", "", "The GID to send from; by default the best that works, RoCE v2 and IPv4 first",
         store(addressing_.gid_index, make_range_parser(0, 255))},
        {"pkey", "KEY", "", "The InfiniBand partition to test in; by default the first with full membership",
         store(addressing_.pkey, parse_pkey)},
        {"traffic-class", "N", "", "The traffic class of RDMA packets: DSCP times 4, plus the ECN bits",
         store(addressing_.traffic_class, make_range_parser(0, 255))},
    };
  }

  Result<> check_settings() const override {
    if (warn_percent_ >= 1 && warn_percent_ < fail_percent_) {
      spdlog::warn(
          "floor-warn ({:g}%) is under floor-fail ({:g}%), so a pair on one switch fails with no warning "
          "first; are they swapped?",
          warn_percent_, fail_percent_);
    }
    return {};
  }

  std::vector<Task> plan(const HostScan& scan) const override {
    std::vector<Task> tasks;
    for (const Gpu& gpu : scan.inventory.gpus) {
      const std::size_t before = tasks.size();
      for (const Pair& pair : scan.pairs) {
        if (pair.gpu == gpu.pci.address) tasks.push_back(make_rdma_task(scan, pair, addressing_));
      }
      if (tasks.size() == before) tasks.push_back(make_export_task(scan, gpu));
    }
    return tasks;
  }

  double measure_other_traffic(const HostRoot& root, const Task& task) const override {
    constexpr Seconds kWindow{1.1};  // some drivers refresh their counters only once a second
    const auto read = [&] {
      return task.nic ? read_port_traffic_bytes(root, *task.nic, task.subject.port->number) : std::nullopt;
    };
    if (!read()) return 0;
    // The first window lets our own bytes reach the counters.
    std::this_thread::sleep_for(kWindow);
    const Uptime start = BootClock::now();
    const auto before = read();
    std::this_thread::sleep_for(kWindow);
    const auto after = read();
    return before && after > before
               ? static_cast<double>(*after - *before) / (BootClock::now() - start).count()
               : 0;
  }

  bool is_settled(const Task& task, const Findings& findings) const override {
    if (std::ranges::any_of(findings, has_failed)) return false;
    Evidence evidence;
    for (const Finding& finding : findings) evidence.push_back(&finding);
    return !task.pair || evaluate_rdma(Capability::gpu_rdma, evidence, evidence).answer == Tristate::yes;
  }

  void review(Findings& findings, const HostScan& scan, const SpeedBaseline& past) const override {
    review_rdma(findings, scan, past);
  }
  std::vector<Reason> list_suspected_causes(const Finding& transfer) const override {
    return find_rdma_suspects(transfer);
  }
  Evaluation evaluate(Capability capability, const Evidence& gpu, const Evidence& node) const override {
    return evaluate_rdma(capability, gpu, node);
  }
  std::optional<double> get_scheduling_rate(const Evidence& node, const HostScan& scan) const override {
    return compute_slowest_rdma_rate(node, scan);
  }

  std::string format_table(const Findings& findings, const Inventory& inventory) const override {
    return format_transfer_table(findings, inventory,
                                 {.check = Check::rdma,
                                  .title = "RDMA, in GB/s (Gb/s). HOST is the same NIC with host memory.",
                                  .device = "NIC",
                                  .inward = "TO GPU",
                                  .outward = "FROM GPU",
                                  .outward_direction = RdmaDirection::from_gpu,
                                  .control = RdmaMode::host,
                                  .with_gigabits = true});
  }

  std::unique_ptr<Bench> make_bench() const override { return make_rdma_bench(addressing_); }

  const RdmaAddressing& get_addressing() const { return addressing_; }
  double get_fail_percent() const { return fail_percent_; }

 private:
  std::uint64_t get_host_buffers(const Task& task) const override { return compute_rdma_buffer_bytes(task); }

  void apply_floor(Finding& figure, const Task& task, const Measured& measured) const override {
    if (!task.pair || !measured.expected_bytes_per_second) return;
    // A GPU that sleeps hides its link from the probes.
    const auto* figures = figure.get_figures<RdmaDetails>();
    const double link = figures != nullptr ? figures->gpu_link_bytes_per_second.value_or(HUGE_VAL) : HUGE_VAL;
    const double expected = std::min(*measured.expected_bytes_per_second, link);
    figure.expected_bytes_per_second = expected;
    // The floors are for the scheduled test's large messages. The host control loads the NIC's link both ways
    // at once, so the pair's floor is not its own.
    if (!task.scheduled || figure.mode == RdmaMode::host) return;

    const double percent = 100 * *figure.get_rate() / expected;
    const double fail_under =
        task.pair->distance == Distance::same_switch ? fail_percent_ : distant_fail_percent_;
    if (percent >= warn_percent_ && percent >= fail_under) return;
    // Other traffic excuses only as much as it took.
    const double other = measured.other_bytes_per_second;
    const bool fails = percent + 100 * other / expected < fail_under;
    mark_slow(figure, fails ? Status::fail : Status::warn,
              std::format(
                  "{} GB/s is {:.0f}% of the expected {}, under the floor of {:g}%{}",
                  format_significant(*figure.get_rate() / kGigabyte), std::floor(percent),
                  format_significant(expected / kGigabyte), percent < fail_under ? fail_under : warn_percent_,
                  other >= kGigabyte / 100 ? std::format(", while the NIC carried {} GB/s of other traffic",
                                                         format_significant(other / kGigabyte))
                                           : ""));
  }

  Seconds interval_{};
  double warn_percent_ = 0;
  double fail_percent_ = 0;
  double distant_fail_percent_ = 0;
  RdmaAddressing addressing_;
};

}  // namespace

std::shared_ptr<TestKind> make_rdma_kind() { return std::make_shared<RdmaKind>(); }

const RdmaAddressing& get_rdma_addressing(const Kinds& kinds) {
  return get_rdma_addressing(get_kind(kinds, Check::rdma));
}

const RdmaAddressing& get_rdma_addressing(const TestKind& rdma) {
  return dynamic_cast<const RdmaKind&>(rdma).get_addressing();
}

double get_rdma_fail_percent(const TestKind& rdma) {
  return dynamic_cast<const RdmaKind&>(rdma).get_fail_percent();
}

// A near buffer, a staging buffer and the host control's, each with two slots for each queue pair.
std::uint64_t compute_rdma_buffer_bytes(const Task& task) {
  const auto* job = std::get_if<RdmaJob>(&task.test);
  return job == nullptr ? 0
                        : 3 * 2 * std::ranges::max(job->sizes) * static_cast<std::uint64_t>(job->queue_pairs);
}

}  // namespace dmaready
