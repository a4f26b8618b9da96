#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "daemon/kubernetes/publish/target.h"

namespace dmaready {

// Keeps a target in step with the newest report, on a thread of its own. It reconciles on each change, and
// about once an interval. After a failure it retries sooner, backing off up to the interval. Destroying it
// takes two seconds at most, and leaves what it wrote in place unless the node is shutting down.
class NodePublisher {
 public:
  NodePublisher(std::unique_ptr<PublishTarget> target, Seconds interval);
  ~NodePublisher();

  // Thread-safe, and never blocks. Nothing is written before the first call.
  void publish(const std::shared_ptr<const Report>& report);

  // Whether the last attempt failed. Thread-safe.
  bool is_failing() const { return failing_; }

 private:
  void run(const std::stop_token& stop);
  Result<> reconcile(const DesiredState& desired, const std::stop_token& stop);
  void log_problem_change(const std::string& problem);

  std::unique_ptr<PublishTarget> target_;
  Seconds interval_;
  std::string problem_;
  std::atomic<bool> failing_ = false;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<DesiredState> newest_;
  std::jthread thread_;  // last, so that it stops before the rest goes
};

// Null for PublishTo::none. An error is a bad setting.
Result<std::unique_ptr<NodePublisher>> make_node_publisher(const KubernetesSettings& settings);

}  // namespace dmaready
