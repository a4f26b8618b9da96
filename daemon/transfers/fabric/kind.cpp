#include "daemon/transfers/fabric/kind.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/base/text.h"
#include "daemon/output/columns.h"
#include "daemon/transfers/fabric/floors.h"
#include "daemon/transfers/rdma/kind.h"
#include "daemon/transfers/rdma/task.h"

namespace dmaready {
namespace {

// A rail needs measurements both ways from GPU memory. A failure that nobody is blamed for leaves it open.
Evaluation evaluate_rail(const Evidence& rail) {
  constexpr std::array<Direction, 2> kBothWays = {RdmaDirection::to_peer, RdmaDirection::from_peer};
  const auto open = std::ranges::find_if(
      rail, [](const Finding* one) { return one->blame == Blame::undetermined && !one->measurement; });
  Evaluation judged = open == rail.end() ? Evaluation{Tristate::yes} : Evaluation{Tristate::unknown, *open};
  for (const Finding* finding : rail) {
    if (has_failed(*finding)) judged = combine_all(judged, evaluate_status(*finding));
  }
  return combine_all(combine_all(judged, evaluate_common_findings(rail)),
                     combine_any(evaluate_mode(rail, RdmaMode::dmabuf, kBothWays),
                                 evaluate_mode(rail, RdmaMode::peermem, kBothWays)));
}

class FabricKind final : public TestKind {
 public:
  explicit FabricKind(std::shared_ptr<const TestKind> rdma) : rdma_(std::move(rdma)) {}

  KindInfo get_info() const override {
    KindInfo info{.check = Check::fabric,
                  .capabilities = {Capability::gpu_rdma_fabric},
                  .interval = settings_.interval,
                  .uses_network = true,
                  .figure_help = "The last verified RDMA bandwidth between a rail and a peer."};
    if (settings_.peers.empty())
      info.unconfigured = {Status::skipped, Reason::no_peers, "--peers is not set"};
    return info;
  }

  Options get_options(SettingGroup group) override {
    return group == SettingGroup::daemon ? make_fabric_options(settings_) : Options();
  }

  Result<> check_settings() const override {
    if (!settings_.peers.empty() && settings_.secret_file.empty())
      return make_error("peers needs fabric-secret-file, a file with the same secret on every node");
    return {};
  }

  // One for each rail, on the first GPU that it serves.
  std::vector<Task> plan(const HostScan& scan) const override {
    std::vector<Task> tasks;
    if (settings_.peers.empty()) return tasks;
    std::set<NicPort> planned;
    for (const Pair& pair : scan.pairs) {
      if (!planned.insert(pair.port).second) continue;
      Task& task = tasks.emplace_back(make_rdma_task(scan, pair, get_rdma_addressing(*rdma_)));
      task.subject.check = Check::fabric;
      task.claim.urgent = false;
      task.meets_peer = true;
      std::get<RdmaJob>(task.test).queue_pairs = kFabricQueuePairs;
    }
    return tasks;
  }

  double measure_other_traffic(const HostRoot& root, const Task& task) const override {
    return rdma_->measure_other_traffic(root, task);
  }

  bool is_settled(const Task& /*task*/, const Findings& findings) const override {
    Evidence evidence;
    for (const Finding& finding : findings) evidence.push_back(&finding);
    return evaluate_rail(evidence).answer == Tristate::yes;
  }

  // What holds for a rail holds for every GPU that it serves. Wrong data with no blame is one GPU's own.
  void review(Findings& findings, const HostScan& scan, const SpeedBaseline& /*past*/) const override {
    Findings shared;
    for (const Finding& one : findings) {
      const auto tested = std::ranges::find(scan.pairs, one.subject.port, &Pair::port);
      if (tested == scan.pairs.end() || (is_corrupt(one) ? !one.blame : one.subject.gpu != tested->gpu))
        continue;
      for (const Pair& pair : scan.pairs) {
        if (pair.port == one.subject.port && pair.gpu != one.subject.gpu)
          shared.emplace_back(one).subject.gpu = pair.gpu;
      }
    }
    findings.append_range(shared);
  }

  std::vector<Reason> list_suspected_causes(const Finding& transfer) const override {
    if (!transfer.blame || (transfer.problem && is_nic_error(transfer.problem->reason)))
      return rdma_->list_suspected_causes(transfer);
    if (transfer.blame != Blame::node) return {};
    if (transfer.get_reason() == Reason::no_route) return {Reason::no_routable_address};
    return {Reason::error_storm, Reason::port_flapping, Reason::link_downtrained};
  }

  Evaluation evaluate(Capability /*capability*/, const Evidence& gpu,
                      const Evidence& /*node*/) const override {
    std::map<std::optional<NicPort>, Evidence> rails;
    for (const Finding* finding : gpu) rails[finding->subject.port].push_back(finding);
    Evaluation judged{rails.empty() ? Tristate::unknown : Tristate::yes};
    for (const auto& [port, rail] : rails) judged = combine_all(judged, evaluate_rail(rail));
    return judged;
  }

  std::string format_table(const Findings& findings, const Inventory& /*inventory*/) const override {
    std::map<std::pair<NicPort, Mode>, Row> figures;
    for (const Finding& one : findings) {
      if (one.subject.check != Check::fabric || !one.measurement || !one.subject.port || !one.mode) continue;
      const Row blank = {one.subject.port->get_label(), one.peer, std::string(get_name(*one.mode)), "-", "-"};
      Row& row = figures.try_emplace({*one.subject.port, *one.mode}, blank).first->second;
      row[one.direction == RdmaDirection::to_peer ? 3 : 4] =
          format_significant(one.measurement->bytes_per_second / kGigabyte);
    }
    std::vector<Row> rows = {{"RAIL", "PEER", "MODE", "TO PEER GB/s", "FROM PEER"}};
    for (const auto& [key, row] : figures) rows.push_back(row);
    return figures.empty() ? "" : format_columns(rows);
  }

  // By hand, it is `bench rdma HOST`.
  std::unique_ptr<Bench> make_bench() const override { return nullptr; }

  const FabricSettings& get_settings() const { return settings_; }

 private:
  std::uint64_t get_host_buffers(const Task& task) const override { return compute_rdma_buffer_bytes(task); }

  // A measurement that has been blamed was judged with its witnesses, and stays as they left it.
  void apply_floor(Finding& figure, const Task& /*task*/, const Measured& measured) const override {
    figure.expected_bytes_per_second = measured.expected_bytes_per_second;
    if (!figure.blame)
      apply_fabric_floors(figure, measured, {settings_.warn_percent, get_rdma_fail_percent(*rdma_)});
  }

  std::shared_ptr<const TestKind> rdma_;
  FabricSettings settings_;
};

}  // namespace

std::shared_ptr<TestKind> make_fabric_kind(std::shared_ptr<const TestKind> rdma) {
  return std::make_shared<FabricKind>(std::move(rdma));
}

const FabricSettings& get_fabric_settings(const Kinds& kinds) {
  return dynamic_cast<const FabricKind&>(get_kind(kinds, Check::fabric)).get_settings();
}

}  // namespace dmaready
