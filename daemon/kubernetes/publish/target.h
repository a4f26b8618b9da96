#pragma once

#include <chrono>
#include <memory>
#include <stop_token>

#include "daemon/config/kubernetes.h"
#include "daemon/kubernetes/client/api.h"
#include "daemon/kubernetes/client/labels.h"

namespace dmaready {

// A place where the node's labels are kept: its Node object, or a file for Node Feature Discovery.
class PublishTarget {
 public:
  virtual ~PublishTarget() = default;

  // Looks at what is there, and writes only if it differs or a heartbeat is due. May block until `stop`.
  virtual Result<> reconcile(const DesiredState& desired, const std::stop_token& stop) = 0;

  // The last call, as the daemon exits.
  virtual void withdraw_on_shutdown(const DesiredState& /*desired*/, const std::stop_token& /*stop*/) {}

  // No reconciling is of use before this time.
  virtual std::chrono::steady_clock::time_point get_retry_time() const { return {}; }
};

std::unique_ptr<PublishTarget> make_node_writer(ApiServer api, const KubernetesSettings& settings);
std::unique_ptr<PublishTarget> make_feature_file(const KubernetesSettings& settings);

}  // namespace dmaready
