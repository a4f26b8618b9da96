#pragma once

// What a command is, and how it ends.

#include <functional>
#include <string>
#include <vector>

#include "daemon/config/settings.h"

namespace dmaready {

// Exit statuses. The first three are what node-problem-detector expects.
inline constexpr int kExitYes = 0;
inline constexpr int kExitNo = 1;
inline constexpr int kExitUnknown = 2;
inline constexpr int kExitUsage = 64;

inline int get_exit_status(Tristate answer) {
  return answer == Tristate::yes ? kExitYes : answer == Tristate::no ? kExitNo : kExitUnknown;
}

struct Command {
  std::string name;  // "bench rdma" is `rdma` under `bench`
  std::string help;
  std::vector<SettingGroup> settings;  // those that its help shows; it accepts them all
  Options options;                     // its own flags and arguments, which no variable or key sets
  std::function<int(const Settings&)> run;
};

// Prints "dmaready: <message>" on standard error, and returns `status`.
int report_error(int status, std::string_view message);

// A switch called --json.
Option make_json_option(bool& target);

}  // namespace dmaready
