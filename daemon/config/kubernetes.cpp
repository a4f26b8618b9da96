#include "daemon/config/kubernetes.h"

#include <format>

namespace dmaready {
namespace {

Result<std::string> parse_label_prefix(std::string_view text) {
  const auto prefix = text.substr(0, text.size() - (text.ends_with('/') ? 1 : 0));
  const auto dotted = std::format(".{}.", prefix);
  const auto has = [&](const char* part) { return dotted.contains(part); };
  if (prefix.size() > 253 || has("..") || has(".-") || has("-.") ||
      prefix.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string_view::npos) {
    return make_error("'{}' is not a lower-case DNS name such as dmaready.example.com", text);
  }
  const bool reserved = dotted.ends_with(".kubernetes.io.") || dotted.ends_with(".k8s.io.");
  if (reserved && !dotted.ends_with(".feature.node.kubernetes.io.") &&
      !dotted.ends_with(".profile.node.kubernetes.io.")) {
    return make_error("'{}' is reserved for Kubernetes; use your own domain or feature.node.kubernetes.io",
                      text);
  }
  return std::string(prefix);
}

Result<Seconds> parse_heartbeat_interval(std::string_view text) {
  auto interval = parse_duration(text);
  if (interval && *interval > std::chrono::minutes(15)) {
    return make_error("'{}' is over 15m, so the clean-up job could take this daemon for dead", text);
  }
  return interval;
}

}  // namespace

Option make_gate_option(Gate& gate) {
  return {
      "gate", "labels|taint|device", "labels",
      "Keep jobs off what is not ready: by labels alone, by a taint on the Node, or by taints on its GPUs",
      store(gate, parse_name<Gate>)};
}

Option make_label_prefix_option(std::string& prefix) {
  return {"label-prefix", "DOMAIN", "dmaready.feature.node.kubernetes.io", "Prefix of the node labels",
          store(prefix, parse_label_prefix)};
}

Option make_service_account_option(std::string& directory) {
  return {"service-account-dir", "DIR", "/var/run/secrets/kubernetes.io/serviceaccount",
          "Holds token and ca.crt for the Kubernetes API", store(directory, make_directory_path_parser())};
}

Options make_kubernetes_options(KubernetesSettings& settings) {
  return {
      {"publish", "none|node|nfd", "none",
       "Label the Kubernetes Node, directly or through an NFD feature file",
       store(settings.publish, parse_name<PublishTo>)},
      make_gate_option(settings.gate),
      make_label_prefix_option(settings.label_prefix),
      make_service_account_option(settings.service_account_dir),
      {"nfd-file", "FILE", "/etc/kubernetes/node-feature-discovery/features.d/dmaready",
       "The feature file of --publish nfd", store(settings.nfd_file, make_file_path_parser())},
      {"leaf-label", "KEY", "", "A label of the Node whose value is taken as --leaf",
       store(settings.leaf_label, parse_text)},
      {"heartbeat-interval", "DURATION", "5m", "Least time between writes of an unchanged condition or file",
       store(settings.heartbeat_interval, parse_heartbeat_interval)},
      {"node-check-interval", "DURATION", "1m", "Most time between looks for labels that somebody changed",
       store(settings.node_check_interval, parse_duration)},
  };
}

}  // namespace dmaready
