#include <chrono>
#include <utility>

#include <spdlog/spdlog.h>

#include "core/base/clock.h"
#include "daemon/kubernetes/client/cluster.h"
#include "daemon/kubernetes/gate/device_gate.h"
#include "daemon/kubernetes/gate/rules.h"
#include "daemon/kubernetes/publish/target.h"

namespace dmaready {
namespace {

class NodeWriter : public PublishTarget {
 public:
  NodeWriter(ApiServer api, const KubernetesSettings& settings)
      : cluster_(std::move(api), settings.label_prefix, ThrottlePolicy::fail),
        gate_(settings.gate),
        heartbeat_interval_(settings.heartbeat_interval) {}

  Result<> reconcile(const DesiredState& desired, const std::stop_token& stop) override {
    cluster_.stop_on(stop);
    const bool routine = std::exchange(settled_, std::nullopt) == desired;
    const auto node = cluster_.get_node(desired.node, routine);
    const auto done = node.and_then([&](const NodeView& view) { return write(view, desired); });
    if (done) {
      settled_ = desired;
      return {};
    }
    // With the right to read Nodes gone, bad news can still go out: a status patch answers with the Node.
    if (!node && node.error().status == ApiStatus::forbidden) {
      if (const auto view = cluster_.edit_node({.name = desired.node}, {}))
        std::ignore = write(*view, desired);
    }
    return make_error("{}", done.error().message);
  }

  // A pod that is only replaced withdraws nothing.
  void withdraw_on_shutdown(const DesiredState& desired, const std::stop_token& stop) override {
    cluster_.stop_on(stop);
    const auto withdraw = [this](const NodeView& node) -> ApiResult<NodeView> {
      if (!node.shutting_down) return node;
      spdlog::info("the node is shutting down, so its results are withdrawn");
      return cluster_.edit_node(node, make_withdrawal_edit(node, gate_, "NodeShutDown",
                                                           "The node has shut down since dmaready tested it.",
                                                           ClockReading::now().time));
    };
    const auto left = cluster_.get_node(desired.node).and_then([&](const NodeView& node) {
      return retry_on_conflict(node, withdraw);
    });
    if (!left) spdlog::warn("leaving the Node as it is: {}", left.error().message);
  }

  std::chrono::steady_clock::time_point get_retry_time() const override { return cluster_.get_retry_time(); }

 private:
  ApiResult<NodeView> retry_on_conflict(const NodeView& node, const auto& change) {
    constexpr int kAttempts = 5;
    auto changed = change(node);
    for (int attempt = 1; attempt < kAttempts && !changed && changed.error().status == ApiStatus::conflict;
         ++attempt)
      changed = cluster_.get_node(node.name).and_then(change);
    return changed;
  }

  ApiResult<NodeView> set_taint(const NodeView& node, bool tainted) {
    return retry_on_conflict(node, [&](const NodeView& view) { return cluster_.set_taint(view, tainted); });
  }

  // The gate closes before anything else is written, and opens after. No failure holds back a later step.
  ApiResult<> write(const NodeView& node, const DesiredState& desired) {
    const bool by_device = gate_ == Gate::device && desired.gpus.presence != GpuPresence::none;
    const auto withheld = by_device ? devices_.withhold(node, desired.gpus) : ApiResult<bool>(false);
    const GateState was{node.tainted, capable_ || node.labels.contains(kCapableLabel)};
    const GateState gate = decide_gate(gate_, desired, was, withheld.value_or(false));
    capable_ = gate.capable;
    const auto closed = gate.tainted ? set_taint(node, true) : ApiResult<NodeView>(node);

    // After a restart the Node is the only memory of the bandwidth label; later it may have been edited.
    labels_ = apply_hysteresis(desired.labels, labels_.value_or(node.labels));
    // With no taint to guard it, the label would bring jobs to a node that is not ready.
    if (gate.capable && (closed || !closed.error().is_denial())) labels_->emplace(kCapableLabel, "true");
    const auto written = write_results(closed.value_or(node), desired);

    const auto opened = gate.tainted ? closed : set_taint(written.value_or(node), false);
    DMAREADY_TRY(opened);
    DMAREADY_TRY(withheld);
    DMAREADY_TRY(written);
    // Rules from the time of another gate.
    if (!by_device && may_have_rules_) DMAREADY_TRY(devices_.release(node));
    may_have_rules_ = by_device;
    return {};
  }

  ApiResult<NodeView> write_results(const NodeView& node, const DesiredState& desired) {
    // Each write is tried even if the other is refused: either may be the one that withdraws readiness.
    ApiResult<NodeView> labelled = node;
    if (node.labels != *labels_ || node.result_boot != desired.boot_id) {
      labelled = cluster_.apply_labels(node, *labels_, desired.boot_id);
    }
    // An apply prunes only what it wrote, which leaves labels set by hand. A refused one leaves them all.
    const NodeView& present = labelled ? *labelled : node;
    Labels wrong = present.labels;
    std::erase_if(wrong, [&](const auto& label) {
      const auto requested = labels_->find(label.first);
      return requested != labels_->end() && requested->second == label.second;
    });
    auto corrected = write_status(present, desired.condition, wrong);
    // A webhook that guards the labels must not hold back the condition too.
    const bool labels_in_the_way = !corrected && corrected.error().status && !wrong.empty();
    DMAREADY_TRY(labels_in_the_way ? write_status(present, desired.condition, {}) : corrected);

    if (!node.condition || node.condition->text != desired.condition) {
      cluster_.record_event(node, desired.condition.status == Tristate::no, desired.condition.reason,
                            desired.condition.message);
    } else if (labelled && corrected && node.labels != *labels_) {
      cluster_.record_event(node, false, "LabelsChanged", describe_label_changes(node.labels, *labels_));
    }
    DMAREADY_TRY(labelled);
    return corrected;
  }

  ApiResult<NodeView> write_status(const NodeView& node, const ConditionText& requested,
                                   const Labels& dropped) {
    const auto& present = node.condition;
    const ClockReading now = ClockReading::now();
    const bool heartbeat_due = !written_ || is_heartbeat_due(*written_, heartbeat_interval_, now);
    if (!heartbeat_due && dropped.empty() && present && present->text == requested) return node;

    const bool same_status = present && present->text.status == requested.status;
    auto edited = cluster_.edit_node(
        node,
        {.drop_labels = dropped,
         .condition = NodeCondition{requested, now.time, same_status ? present->changed_at : now.time}});
    if (edited) written_ = now;
    return edited;
  }

  Cluster cluster_;
  DeviceGate devices_{cluster_};
  Gate gate_;
  Seconds heartbeat_interval_;
  bool capable_ = false;  // so that the label comes back if it is lost during a fault
  bool may_have_rules_ = true;
  std::optional<Labels> labels_;
  std::optional<DesiredState> settled_;  // what the last call left on the Node, if it succeeded
  std::optional<ClockReading> written_;
};

}  // namespace

std::unique_ptr<PublishTarget> make_node_writer(ApiServer api, const KubernetesSettings& settings) {
  return std::make_unique<NodeWriter>(std::move(api), settings);
}

}  // namespace dmaready
