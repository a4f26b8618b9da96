#pragma once

#include <string>

#include "daemon/config/option.h"

namespace dmaready {

enum class PublishTo { none, node, nfd };
DMAREADY_NAMES(PublishTo, "none", "node", "nfd")

// What keeps jobs away from hardware that is not ready.
enum class Gate { labels, taint, device };
DMAREADY_NAMES(Gate, "labels", "taint", "device")

struct KubernetesSettings {
  PublishTo publish = PublishTo::none;
  Gate gate = Gate::labels;
  std::string label_prefix;
  std::string service_account_dir;
  std::string nfd_file;
  std::string leaf_label;
  Seconds heartbeat_interval{};
  Seconds node_check_interval{};
};

// Settings of `serve`.
Options make_kubernetes_options(KubernetesSettings& settings);

// Those that `cleanup` shares.
Option make_gate_option(Gate& gate);
Option make_label_prefix_option(std::string& prefix);
Option make_service_account_option(std::string& directory);

}  // namespace dmaready
