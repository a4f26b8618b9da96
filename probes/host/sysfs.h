#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/model/inventory.h"
#include "probes/host/host_root.h"

namespace dmaready {

// The entries of a directory whose names are numbers, in order.
inline Result<std::vector<int>> read_numbered_entries(const HostRoot& root, const std::string& directory) {
  const auto names = root.list(directory);
  DMAREADY_TRY(names);
  std::vector<int> numbers;
  for (const std::string& name : *names) {
    if (const auto number = parse_number<int>(name); number && *number >= 0) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

inline void add_fact(Properties& facts, const std::string& name, const std::optional<std::string>& value) {
  if (value && !value->empty()) facts[name] = *value;
}

// A module from the kernel's own tree may have only the checksum of its source.
inline std::optional<std::string> get_module_version(const HostRoot& root, const std::string& module) {
  const auto version = root.read_value("/sys/module/" + module + "/version");
  return version ? version : root.read_value("/sys/module/" + module + "/srcversion");
}

}  // namespace dmaready
