
#include <format>

#include "core/base/join.h"
#include "packaging/reference/reference.h"

namespace dmaready {
namespace {

// What can follow a flag.
struct Offer {
  enum class Kind { nothing, anything, file, directory, choice } kind;
  std::string choices;  // separated by spaces
};

Offer make_offer(const Option& option) {
  using enum Offer::Kind;
  const ValueShape& shape = option.apply.get_shape();
  if (option.is_switch()) return {nothing};
  switch (shape.kind) {
    case ValueKind::text:
      break;
    case ValueKind::file:
      return {file};
    case ValueKind::directory:
      return {directory};
    case ValueKind::choice:
      return {choice, join_strings(shape.choices, " ")};
  }
  return {anything};
}

// Those that its help shows.
Options list_visible_options(Tables& tables, const Command& command) {
  Options options = command.options;
  options.push_back(make_config_option());
  for (const SettingGroup group : command.settings) {
    for (Option& setting : tables.get_settings_options(group)) {
      if (!std::ranges::contains(options, setting.name, &Option::name)) options.push_back(std::move(setting));
    }
  }
  options.push_back({"help", "", "", "Show the flags"});
  return options;
}

std::string quote_double(std::string_view text) {
  return std::format("\"{}\"", escape_with_backslash(text, "\"$\\"));
}

// "bench rdma" is `rdma` under `bench`.
std::pair<std::string, std::string> split_command_name(const Command& command) {
  const auto space = command.name.find(' ');
  return {space == std::string::npos ? "" : command.name.substr(0, space), command.name.substr(space + 1)};
}

std::string format_zsh_spec(const Option& option) {
  const Offer offer = make_offer(option);
  const std::string choices = option.is_list() ? std::format("_values -s , value {}", offer.choices)
                                               : std::format("({})", offer.choices);
  const std::array<std::string, 5> actions = {"", " ", "_files", "_files -/", choices};
  const std::string& action = actions.at(static_cast<std::size_t>(offer.kind));
  const std::string value = std::format(":{}:{}", escape_with_backslash(option.value_name, ":"), action);
  // The arguments that may be left out are all other nodes.
  if (option.positional) return option.is_list() ? "*:HOST:_hosts" : value;
  return std::format("*--{}{}[{}]{}", option.name, action.empty() ? "" : "=",
                     escape_with_backslash(option.help, "[]"), action.empty() ? "" : value);
}

std::string format_fish_flags(const Option& option) {
  if (option.positional) return "-F";
  const Offer offer = make_offer(option);
  const std::string choices =
      option.is_list() ? std::format("(__fish_append , {})", offer.choices) : offer.choices;
  const std::array<std::string, 5> actions = {"", " -x", " -rF", " -xa '(__fish_complete_directories)'",
                                              std::format(" -xa '{}'", choices)};
  return std::format("-l {}{} -d {}", option.name, actions.at(static_cast<std::size_t>(offer.kind)),
                     quote_double(option.help));
}

}  // namespace

std::string format_bash_tables(Tables& tables) {
  std::string names;
  std::string cases;
  for (const Command& command : tables.commands) {
    names += std::format(" '{}'", command.name);
    cases += std::format("  '{}') takes=(\n", command.name);
    for (const Option& option : list_visible_options(tables, command)) {
      const Offer offer = make_offer(option);
      const std::array<std::string, 5> takes = {"nothing", "anything", "file", "directory",
                                                "choice " + offer.choices};
      const std::string& taken = takes.at(static_cast<std::size_t>(offer.kind));
      cases += std::format("    [{}]='{}'\n", option.positional ? "argument" : "--" + option.name, taken);
      if (option.letter != 0) cases += std::format("    [-{}]='{}'\n", option.letter, taken);
    }
    cases += "  ) ;;\n";
  }
  return std::format("  commands=({} )\n  case $1 in\n{}  esac\n", names, cases);
}

std::string format_zsh_cases(Tables& tables) {
  std::string text;
  for (const Command& command : tables.commands) {
    text += std::format("_dmaready_command '{}' {}", command.name, quote_double(command.help));
    for (const Option& option : list_visible_options(tables, command))
      text += " \\\n  " + quote_double(format_zsh_spec(option));
    text += " && return\n";
  }
  return text;
}

std::string format_fish_lines(Tables& tables) {
  std::string text;
  for (const Command& command : tables.commands) {
    const auto [parent, word] = split_command_name(command);
    if (!parent.empty()) text += std::format("complete -c dmaready -n __dmaready_after -a {}\n", parent);
    text += std::format("complete -c dmaready -n '__dmaready_after {}' -a {} -d {}\n", parent, word,
                        quote_double(command.help));
    for (const Option& option : list_visible_options(tables, command))
      text += std::format("complete -c dmaready -n '__dmaready_within {}' {}\n", command.name,
                          format_fish_flags(option));
  }
  return text;
}

}  // namespace dmaready
