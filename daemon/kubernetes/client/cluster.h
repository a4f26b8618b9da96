#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

#include "daemon/kubernetes/client/api.h"
#include "daemon/kubernetes/client/node.h"

namespace dmaready {

// What a call does when the server asks for a pause.
enum class ThrottlePolicy { fail, wait };

// The API calls that we make. Each blocks.
class Cluster {
 public:
  Cluster(ApiServer api, std::string label_prefix, ThrottlePolicy when_busy);

  // Makes calls in flight, and later ones, fail at once when a stop is requested.
  void stop_on(std::stop_token stop) { stop_ = std::move(stop); }

  std::chrono::steady_clock::time_point get_retry_time() const { return api_.get_retry_time(); }
  const std::string& get_prefix() const { return prefix_; }

  ApiResult<std::string> send(const HttpCall& call);

  // A cached read spares etcd, and may lag behind.
  ApiResult<NodeView> get_node(const std::string& name, bool cached = false);
  ApiResult<std::vector<NodeView>> list_nodes();
  ApiResult<bool> has_pods(const std::string& name_space, const std::string& selector);

  // Server-side apply: labels that we applied before and leave out now disappear.
  ApiResult<NodeView> apply_labels(const NodeView& node, const Labels& labels, const std::string& boot_id);
  // A conflict if the Node has changed since it was read. It sends nothing if the taint is already so.
  ApiResult<NodeView> set_taint(const NodeView& node, bool tainted);
  // The taint comes first and goes last. If it is denied, the label that relies on it is dropped instead.
  ApiResult<NodeView> edit_node(const NodeView& node, const NodeEdit& edit);

  // Best effort: a failure is logged.
  void record_event(const NodeView& node, bool warning, const std::string& reason,
                    const std::string& message);

 private:
  ApiResult<NodeView> call_on_node(const HttpCall& call);
  ApiResult<NodeView> patch_status(const NodeView& node, const NodeEdit& edit);

  ApiServer api_;
  std::string prefix_;  // with its slash
  ThrottlePolicy when_busy_;
  std::stop_token stop_;
};

}  // namespace dmaready
