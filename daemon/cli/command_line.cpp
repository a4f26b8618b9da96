#include <unistd.h>

#include <cstdio>
#include <format>
#include <print>

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include "core/base/join.h"
#include "core/base/version.h"
#include "daemon/cli/command.h"
#include "daemon/cli/help.h"
#include "daemon/config/sources.h"
#include "daemon/config/text_file.h"
#include "daemon/output/style.h"

namespace dmaready {
namespace {

constexpr const char* kDefaultConfig = "/etc/dmaready.conf";
constexpr std::size_t kMaxConfigBytes = 1 << 20;
constexpr std::size_t kHelpWidth = 80;
constexpr std::size_t kFlagsWidth = 30;

// An empty heading hides the flag.
void declare(CLI::App& app, const Option& option, const std::string& heading, SettingValues& values) {
  const std::string flag = (option.positional ? "" : "--") + option.name;
  const std::string names = option.letter != 0 ? std::format("-{},{}", option.letter, flag) : flag;
  const std::string help =
      wrap_text(option.help + (option.fallback.empty() ? "" : std::format(" [{}]", option.fallback)),
                kHelpWidth - kFlagsWidth);
  const auto keep = [&values, &option, flag](const std::vector<std::string>& words) {
    values[option.name] = {option.is_list() ? join_strings(words, ",") : words.back(), flag};
    return true;
  };
  CLI::Option* declared =
      app.add_option(names, keep, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  declared->type_name(option.value_name)->group(heading)->required(option.positional && !option.is_list());
  declared->allow_extra_args(option.positional && option.is_list());
  if (option.is_switch()) declared->expected(0);
}

Result<> apply_all(const Options& options, const SettingValues& values) {
  for (const Option& option : options) {
    const auto given = values.find(option.name);
    if (given == values.end() && option.fallback.empty()) continue;
    const auto value = given == values.end() ? SettingValue{option.fallback, option.name} : given->second;
    const auto applied = option.apply(trim(value.text));
    if (!applied) return make_error("{}: {}", value.source, applied.error().message);
  }
  return {};
}

std::string describe_unknown_argument(const std::string& word, const Command* command) {
  if (command == nullptr) return std::format("'{}' is not a command; see dmaready --help", word);
  if (!word.starts_with('-')) return std::format("{} takes no argument '{}'", command->name, word);
  return std::format("{0} has no flag {1}; see dmaready {0} --help", command->name,
                     word.substr(0, word.find('=')));
}

class CommandLine {
 public:
  CommandLine(const Kinds& kinds, const std::vector<Command>& commands) : kinds_(kinds) {
    app_.set_version_flag("--version", std::format("dmaready {}", kVersion));
    app_.get_formatter()->column_width(kFlagsWidth);
    app_.allow_extras();
    options_.push_back(make_config_option());
    groups_.push_back(SettingGroup::state);
    for (const SettingGroup group : kSettingGroups) {
      options_.append_range(make_setting_options(settings_, kinds, group));
      groups_.resize(options_.size(), group);
    }
    for (const Command& command : commands) add(command);
    app_.footer(std::string(format_general_help()));  // last, or the commands would inherit it
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& done) {
      return app_.exit(done);
    } catch (const CLI::ParseError& error) {
      return report_error(kExitUsage, error.what());
    }
    const CLI::App* chosen = &app_;
    while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
    const auto command = commands_.find(chosen);
    if (const auto extras = app_.remaining(true); !extras.empty()) {
      return report_error(
          kExitUsage,
          describe_unknown_argument(extras.front(), command == commands_.end() ? nullptr : command->second));
    }
    if (command == commands_.end()) {
      std::print(stderr, "{}", app_.help());
      return report_error(kExitUsage, "a command is needed");
    }
    const auto ready = gather_settings(*command->second).and_then([&] {
      return apply_all(command->second->options, own_flags_);
    });
    return ready ? command->second->run(settings_) : report_error(kExitUsage, ready.error().message);
  }

 private:
  void add(const Command& command) {
    CLI::App* app = &app_;
    if (const auto words = split(command.name, ' '); words.size() == 2) {
      const auto parents =
          app_.get_subcommands([&](const CLI::App* known) { return known->get_name() == words[0]; });
      app = parents.empty() ? app_.add_subcommand(std::string(words[0]), "Make one measurement")
                            : parents.front();
    }
    app = app->require_subcommand(0, 1)->add_subcommand(command.name.substr(command.name.find(' ') + 1),
                                                        wrap_text(command.help, kHelpWidth - kFlagsWidth));
    app->footer(get_examples(command.name));
    commands_[app] = &command;
    for (const Option& option : command.options) declare(*app, option, "Options", own_flags_);
    for (std::size_t index = 0; index < options_.size(); ++index) {
      if (std::ranges::contains(command.options, options_[index].name, &Option::name)) continue;
      const bool shown = index == 0 || std::ranges::contains(command.settings, groups_[index]);
      declare(*app, options_[index], shown ? "Settings" : "", setting_flags_);
    }
  }

  Result<> gather_settings(const Command& command) {
    // Slurm's scripts act on `status`, so a mistake in the file must not hide a daemon that is running well.
    const bool only_asks_daemon = command.settings == std::vector{SettingGroup::state};
    Variables variables = read_variables(environ, options_);
    SettingValues values = setting_flags_;
    values.merge(variables.values);
    const auto named = values.extract("config");
    const std::string path = named ? named.mapped().text : kDefaultConfig;
    const auto text = read_text_file(path, kMaxConfigBytes);
    if (text && only_asks_daemon) {
      Options needed = make_setting_options(settings_, SettingGroup::state);
      needed.append_range(make_setting_options(settings_, SettingGroup::logging));
      values.merge(select_config_values(*text, path, needed));
    } else if (text) {
      auto keys = parse_config(*text, path, {options_.begin() + 1, options_.end()});
      DMAREADY_TRY(keys);
      values.merge(*keys);
    } else if (named || (text.error().code != ENOENT && !only_asks_daemon)) {
      return make_error("cannot read the config file {}", text.error().message);
    }

    // The log comes first, since a parser may warn.
    DMAREADY_TRY(apply_all(make_setting_options(settings_, SettingGroup::logging), values));
    start_logging(settings_.log_level, settings_.log_format);
    for (const auto& variable : variables.unknown) {
      spdlog::warn("{} is not a setting, and is ignored; dmaready serve --help lists them", variable);
    }
    DMAREADY_TRY(apply_all(options_, values));

    if (only_asks_daemon) return {};
    for (const auto& kind : kinds_) DMAREADY_TRY(kind->check_settings());

    std::string all_values;
    // These choose the vendors' libraries.
    for (const char* name : {"LD_LIBRARY_PATH", "ROCM_PATH"}) {
      if (const char* value = std::getenv(name)) all_values += std::format("{}={}\n", name, value);
    }
    for (const auto& [name, value] : values) {
      // A new pod is no new set-up.
      if (name != "pod-name") all_values += std::format("{}={}\n", name, value.text);
    }
    settings_.fingerprint =
        std::format("{:08x}", static_cast<std::uint32_t>(std::hash<std::string>()(all_values)));
    return {};
  }

  CLI::App app_{"Tests whether this node can move data between its GPUs and its NICs and drives.",
                "dmaready"};
  const Kinds& kinds_;
  Settings settings_;
  Options options_;                   // --config, then the settings
  std::vector<SettingGroup> groups_;  // of each
  std::map<const CLI::App*, const Command*> commands_;
  SettingValues setting_flags_;
  SettingValues own_flags_;
};

}  // namespace

Option make_config_option() {
  return {"config",
          "FILE",
          "",
          std::format("A file of 'setting = value' lines [{} if it exists]", kDefaultConfig),
          {[](std::string_view) { return Result<>(); }, {ValueKind::file}}};
}

int run_command_line(int argc, const char* const* argv, const Kinds& kinds,
                     const std::vector<Command>& commands) {
  const int status = CommandLine(kinds, commands).run(argc, argv);
  // A script must not take an answer that it never got for a yes.
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  return report_error(status == kExitYes ? kExitUnknown : status,
                      make_system_error("cannot write the output").error().message);
}

}  // namespace dmaready
