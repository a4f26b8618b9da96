#include "daemon/kubernetes/cleanup/cleanup.h"

#include <chrono>
#include <thread>

#include <spdlog/spdlog.h>

#include "core/base/clock.h"
#include "daemon/config/kubernetes.h"
#include "daemon/kubernetes/client/cluster.h"
#include "daemon/kubernetes/gate/device_gate.h"

namespace dmaready {
namespace {

class CleanupRun {
 public:
  CleanupRun(ApiServer api, const CleanupSettings& settings)
      : settings_(settings), cluster_(std::move(api), settings.label_prefix, ThrottlePolicy::wait) {}

  ApiResult<> run() {
    if (!settings_.pod_selector.empty()) DMAREADY_TRY(wait_for_pods());
    const auto nodes = cluster_.list_nodes();
    DMAREADY_TRY(nodes);

    std::vector<const NodeView*> silent;
    for (const auto& node : *nodes) {
      if (is_stale_after_grace(node)) {
        silent.push_back(&node);
      } else {
        DMAREADY_TRY(update_with_retries(node));
      }
    }
    if (!silent.empty()) {
      spdlog::info("{} nodes are silent; their daemons have {} s more", silent.size(),
                   settings_.grace.count());
      std::this_thread::sleep_for(settings_.grace);
      for (const auto* node : silent) DMAREADY_TRY(update_with_retries(*node));
    }
    spdlog::info("{} nodes: {} {}, {} notes changed", nodes->size(), cleared_,
                 settings_.remove ? "cleared" : "withdrawn", noted_);
    return settings_.remove ? DeviceGate(cluster_).release_all() : ApiResult<>();
  }

  int get_refusal_count() const { return refused_; }

 private:
  ApiResult<> wait_for_pods() {
    const auto deadline = std::chrono::steady_clock::now() + settings_.wait_timeout;
    while (true) {
      const auto present = cluster_.has_pods(settings_.pod_namespace, settings_.pod_selector);
      DMAREADY_TRY(present);
      if (!*present) return {};
      if (std::chrono::steady_clock::now() >= deadline) break;
      std::this_thread::sleep_for(std::chrono::seconds(1));
    }
    // A pod on a dead node never goes, and writes nothing either.
    spdlog::warn("some pods are still there after {} s; going on", settings_.wait_timeout.count());
    return {};
  }

  bool is_stale_after_grace(const NodeView& node) const {
    const auto withdraws = [&](Timestamp when) {
      const auto edit = evaluate_staleness(node, settings_.rules, when);
      return edit && edit->condition && edit->condition->text.reason == kSilentReason;
    };
    const auto now = ClockReading::now().time;
    return !settings_.remove &&
           (withdraws(now) || withdraws(now + std::chrono::ceil<std::chrono::seconds>(settings_.grace)));
  }

  // Fails only when the API server does, which ends the run. One refused Node does not hold up the rest.
  ApiResult<> update_with_retries(const NodeView& node) {
    constexpr int kAttempts = 5;
    auto outcome = update_node(node);
    for (int attempt = 1; !outcome && attempt < kAttempts; ++attempt) {
      if (outcome.error().status != ApiStatus::conflict) break;
      outcome =
          cluster_.get_node(node.name).and_then([this](const NodeView& fresh) { return update_node(fresh); });
    }
    if (outcome || outcome.error().status == ApiStatus::not_found) return {};
    if (!outcome.error().status || outcome.error().status == ApiStatus::unauthorized) return outcome;
    spdlog::error("{}", outcome.error().message);
    ++refused_;
    return {};
  }

  ApiResult<> update_node(const NodeView& node) {
    const auto edit = settings_.remove ? make_removal_edit(node)
                                       : evaluate_staleness(node, settings_.rules, ClockReading::now().time);
    if (!edit) return {};
    DMAREADY_TRY(cluster_.edit_node(node, *edit));
    ++(settings_.remove || !edit->drop_labels.empty() || edit->condition || edit->taint ? cleared_ : noted_);
    if (edit->condition) {
      cluster_.record_event(node, true, edit->condition->text.reason, edit->condition->text.message);
    }
    return {};
  }

  const CleanupSettings& settings_;
  Cluster cluster_;
  int cleared_ = 0;
  int noted_ = 0;
  int refused_ = 0;
};

}  // namespace

Options make_cleanup_options(CleanupSettings& settings) {
  return {
      make_gate_option(settings.rules.gate),
      make_label_prefix_option(settings.label_prefix),
      make_service_account_option(settings.service_account_dir),
      {"stale-after", "DURATION", "30m", "Note a heartbeat that is older than this",
       store(settings.rules.stale_after, parse_duration)},
      {"confirm-after", "DURATION", "10m", "Withdraw the result once a noted heartbeat has stood this long",
       store(settings.rules.confirm_after, parse_duration)},
      {"grace", "DURATION", "90s",
       "First give daemons this long to reach an API server that has just returned",
       store(settings.grace, parse_duration)},
      {"remove", "", "", "Remove our labels, condition and taints from every Node, stale or not",
       store(settings.remove, parse_switch)},
      {"wait-for-pods", "SELECTOR", "", "Start once no pod in --namespace has these labels",
       store(settings.pod_selector, parse_text)},
      {"namespace", "NAME", "dmaready", "Where those pods are", store(settings.pod_namespace, parse_text)},
      {"wait-timeout", "DURATION", "2m", "Start anyway after this long",
       store(settings.wait_timeout, parse_duration)},
  };
}

Result<> clean_up(const CleanupSettings& settings) {
  auto api = ApiServer::make_in_cluster(settings.service_account_dir);
  DMAREADY_TRY(api);
  CleanupRun cleanup(std::move(*api), settings);
  if (const auto visited = cleanup.run(); !visited) return make_error("{}", visited.error().message);
  if (cleanup.get_refusal_count() > 0)
    return make_error("{} nodes could not be changed", cleanup.get_refusal_count());
  return {};
}

}  // namespace dmaready
