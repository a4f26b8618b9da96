#include "daemon/kubernetes/publish/publisher.h"

#include <algorithm>
#include <future>
#include <random>

#include <spdlog/spdlog.h>

namespace dmaready {

NodePublisher::NodePublisher(std::unique_ptr<PublishTarget> target, Seconds interval)
    : target_(std::move(target)),
      interval_(interval),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

NodePublisher::~NodePublisher() {
  constexpr Seconds kShutdownTimeout{2};
  thread_ = {};
  if (!newest_) return;
  try {
    std::stop_source deadline;
    auto left = std::async(std::launch::async,
                           [&] { target_->withdraw_on_shutdown(*newest_, deadline.get_token()); });
    left.wait_for(kShutdownTimeout);
    deadline.request_stop();
    left.get();
  } catch (const std::exception& error) {
    spdlog::warn("cannot tell whether the node is shutting down: {}", error.what());
  }
}

void NodePublisher::publish(const std::shared_ptr<const Report>& report) {
  auto desired = get_desired_state(*report);
  const std::scoped_lock lock(mutex_);
  if (newest_ == desired) return;
  newest_ = std::move(desired);
  changed_.notify_one();
}

void NodePublisher::run(const std::stop_token& stop) try {
  std::minstd_rand random(std::random_device{}());
  std::optional<DesiredState> current;
  Seconds pause = interval_;
  while (true) {
    {
      // Jitter keeps a fleet from arriving in step, above all when the API server comes back.
      const auto wait = pause * std::uniform_real_distribution(0.5, 1.0)(random);
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, wait, [&] { return newest_ != current; });
      if (target_->get_retry_time() > std::chrono::steady_clock::now())
        changed_.wait_until(lock, stop, target_->get_retry_time(), [] { return false; });
      current = newest_;
    }
    if (stop.stop_requested()) return;
    if (!current) continue;
    const auto outcome = reconcile(*current, stop);
    if (stop.stop_requested()) return;
    pause = std::min(interval_, outcome ? interval_ : failing_ ? pause * 2 : Seconds(1));
    log_problem_change(outcome ? "" : outcome.error().message);
  }
} catch (const std::exception& error) {
  // The heartbeat stops with this thread, so the labels expire as those of a dead daemon do.
  failing_ = true;
  spdlog::error("publishing has stopped: {}", error.what());
}

Result<> NodePublisher::reconcile(const DesiredState& desired, const std::stop_token& stop) try {
  return target_->reconcile(desired, stop);
} catch (const std::exception& error) {
  return make_error("{}", error.what());
}

// An outage gets one line when it starts or changes, and one when it ends.
void NodePublisher::log_problem_change(const std::string& problem) {
  if (problem == problem_) return;
  problem_ = problem;
  failing_ = !problem.empty();
  if (problem.empty()) {
    spdlog::info("publishing works again");
  } else {
    spdlog::warn("cannot publish, and will keep trying: {}", problem);
  }
}

Result<std::unique_ptr<NodePublisher>> make_node_publisher(const KubernetesSettings& settings) {
  const auto interval = std::min(settings.node_check_interval, settings.heartbeat_interval);
  if (settings.gate != Gate::labels && settings.publish != PublishTo::node)
    return make_error("--gate {} needs --publish node", get_name(settings.gate));
  if (settings.publish == PublishTo::none) return nullptr;
  if (settings.publish == PublishTo::nfd)
    return std::make_unique<NodePublisher>(make_feature_file(settings), interval);
  auto api = ApiServer::make_in_cluster(settings.service_account_dir);
  if (!api) return make_error("--publish node: {}", api.error().message);
  return std::make_unique<NodePublisher>(make_node_writer(std::move(*api), settings), interval);
}

}  // namespace dmaready
