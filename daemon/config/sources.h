#pragma once

// The two places besides flags where settings are given.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/option.h"

namespace dmaready {

struct SettingValue {
  std::string text;
  std::string source;  // "--listen", "DMAREADY_LISTEN", "listen on line 3 of /etc/dmaready.conf"
};
using SettingValues = std::map<std::string, SettingValue>;  // by the option's name

// `key = value` lines; docs/settings.md has the rules. `name` is for messages.
Result<SettingValues> parse_config(std::string_view text, std::string_view name, const Options& options);

// The same, but it passes over every line that is not a sound setting of one of these options.
SettingValues select_config_values(std::string_view text, std::string_view name, const Options& options);

struct Variables {
  SettingValues values;
  std::vector<std::string> unknown;  // misspelt, or made by Kubernetes for a Service of our name
};

// The DMAREADY_* variables. An empty one counts as unset.
Variables read_variables(const char* const* environment, const Options& options);

}  // namespace dmaready
