#pragma once

// The parts of the man page, the example config and the completions that come from the table of commands.

#include <string>
#include <vector>

#include "daemon/cli/command.h"
#include "daemon/transfers/kinds.h"

namespace dmaready {

struct Tables {
  Kinds kinds = make_all_kinds();
  std::vector<Command> commands = make_all_commands(kinds);
  Settings scratch;

  Options get_settings_options(SettingGroup group) { return make_setting_options(scratch, kinds, group); }
};

std::string format_man_commands(Tables& tables);
std::string format_man_settings(Tables& tables);
std::string format_config_settings(Tables& tables);
std::string format_bash_tables(Tables& tables);
std::string format_zsh_cases(Tables& tables);
std::string format_fish_lines(Tables& tables);

// `text` with a backslash before each of `special`.
std::string escape_with_backslash(std::string_view text, std::string_view special);

}  // namespace dmaready
