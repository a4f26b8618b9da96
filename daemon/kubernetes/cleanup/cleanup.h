#pragma once

#include <string>

#include "daemon/config/option.h"
#include "daemon/kubernetes/cleanup/staleness.h"

namespace dmaready {

struct CleanupSettings {
  std::string label_prefix;
  std::string service_account_dir;
  StalenessRules rules;
  Seconds grace{};
  bool remove = false;
  std::string pod_selector;
  std::string pod_namespace;
  Seconds wait_timeout{};
};

Options make_cleanup_options(CleanupSettings& settings);

// Withdraws stale results from the cluster's Nodes, or removes all of ours.
Result<> clean_up(const CleanupSettings& settings);

}  // namespace dmaready
