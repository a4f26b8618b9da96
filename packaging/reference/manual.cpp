#include <format>

#include "packaging/reference/reference.h"

namespace dmaready {
namespace {

std::string escape_roff(std::string_view text) { return escape_with_backslash(text, "-\\"); }

std::string format_man_entry(const Option& option) {
  std::string head = std::format("\\fB\\-\\-{}\\fR", escape_roff(option.name));
  if (option.letter != 0) head = std::format("\\fB\\-{}\\fR, {}", option.letter, head);
  if (!option.is_switch()) head += std::format(" \\fI{}\\fR", escape_roff(option.value_name));
  if (option.positional) head = std::format("\\fI{}\\fR", option.name);
  const std::string fallback =
      option.fallback.empty() ? "" : std::format("Default: \\fB{}\\fR\n", escape_roff(option.fallback));
  return std::format(".TP\n{}\n\\&{}.\n{}", head, escape_roff(option.help), fallback);
}

std::string_view get_title(SettingGroup group) {
  switch (group) {
    case SettingGroup::host:
      return "The host and its tests";
    case SettingGroup::daemon:
      return "The daemon";
    case SettingGroup::state:
      return "State";
    case SettingGroup::logging:
      return "Logging";
  }
  return {};
}

}  // namespace

std::string format_man_commands(Tables& tables) {
  std::string text;
  for (const Command& command : tables.commands) {
    text += std::format(".SS dmaready {}", command.name);
    for (const Option& option : command.options) text += option.positional ? " " + option.name : "";
    text += std::format("\n{}.\n", escape_roff(command.help));
    for (const Option& option : command.options) text += format_man_entry(option);
  }
  return text;
}

std::string format_man_settings(Tables& tables) {
  std::string text = format_man_entry(make_config_option());
  for (const SettingGroup group : kSettingGroups) {
    text += std::format(".SS {}\n", get_title(group));
    for (const Option& option : tables.get_settings_options(group)) text += format_man_entry(option);
  }
  return text;
}

std::string format_config_settings(Tables& tables) {
  std::string text;
  for (const SettingGroup group : kSettingGroups) {
    text += std::format("\n## {}\n", get_title(group));
    for (const Option& option : tables.get_settings_options(group)) {
      text += std::format("\n# {}. ({})\n#{} ={}{}\n", option.help, option.value_name, option.name,
                          option.fallback.empty() ? "" : " ", option.fallback);
    }
  }
  return text;
}

}  // namespace dmaready
