#pragma once

// Daemons in a cluster, found and reached through the user's own kubectl and its credentials.

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/descriptor.h"
#include "daemon/fleet/read/fetch.h"

namespace dmaready {

// A daemon to read, or a node that should have one.
struct FleetTarget {
  std::string address;
  std::string node;  // empty until it answers, outside Kubernetes
  Result<DaemonRoute> route;
};

struct ClusterQuery {
  std::string kubectl;
  std::string context;
  std::string name_space;  // empty for all
  std::string node_selector;
  std::vector<std::string> nodes;
};

// One `kubectl proxy`, on a socket that only this process can reach. It ends when this does, or we do.
class KubectlProxy {
 public:
  static Result<std::unique_ptr<KubectlProxy>> start(const ClusterQuery& query);

  explicit KubectlProxy(pid_t pid) : pid_(pid) {}
  KubectlProxy(const KubectlProxy&) = delete;
  KubectlProxy& operator=(const KubectlProxy&) = delete;
  ~KubectlProxy();

  UnixServer get_server() const;

 private:
  std::optional<pid_t> pid_;
  Descriptor socket_;
};

struct ClusterDaemons {
  std::vector<FleetTarget> targets;
  std::unique_ptr<KubectlProxy> proxy;  // which their routes go through
};

// kubectl has the terminal meanwhile, for its errors and for a login.
Result<ClusterDaemons> find_daemons(const ClusterQuery& query);

}  // namespace dmaready
