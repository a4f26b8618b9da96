#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/model/finding.h"
#include "daemon/config/kubernetes.h"
#include "daemon/config/log.h"
#include "daemon/config/option.h"
#include "probes/topology/options.h"

namespace dmaready {

struct ListenAddress {
  std::string host;
  std::uint16_t port = 0;
};

// The defaults stand in settings.cpp, beside each setting's help.
struct Settings {
  LogLevel log_level{};
  LogFormat log_format{};
  std::filesystem::path state_dir;

  std::string host_root;
  std::string node_name;
  std::vector<Capability> required;
  ScanOptions scan;
  std::vector<std::string> ignored_processes;
  Seconds worker_timeout{};
  std::string pod_resources_socket;
  std::string pod_name;

  ListenAddress listen;
  std::string token_file;
  Seconds probe_interval{};
  Seconds retry_interval{};
  KubernetesSettings kubernetes;

  std::string fingerprint;  // changes when any value does
};

// Which commands show a setting in their help.
enum class SettingGroup { logging, state, host, daemon };
inline constexpr std::array kSettingGroups = {SettingGroup::host, SettingGroup::daemon, SettingGroup::state,
                                              SettingGroup::logging};

// Each is a flag, a DMAREADY_* variable and a config-file key.
Options make_setting_options(Settings& settings, SettingGroup group);

}  // namespace dmaready
