#include "daemon/env/job_environment.h"

#include <algorithm>
#include <format>

#include "core/base/json.h"
#include "core/base/shell.h"

namespace dmaready {
namespace {

// A shell that takes no comments, or a caller who forgets the quotes, must still find nothing to run.
std::string format_shell_comment(std::string text) {
  const auto is_special = [](unsigned char letter) {
    return letter < ' ' || letter > '~' ||
           std::string_view("'`$;&|<>()*?[]{}!\\\"").contains(static_cast<char>(letter));
  };
  std::ranges::replace_if(text, is_special, '_');
  return "# " + text + '\n';
}

}  // namespace

Result<JobEnvironment> make_job_environment(const RemoteReport& report,
                                            const std::vector<JobLibrary>& libraries, bool own_network) {
  const auto path = find_measured_path(report);
  DMAREADY_TRY(path);
  JobEnvironment environment{report.node, path->mode, report.verdict, path->left_out};
  if (report.verdict != Tristate::yes) {
    environment.warnings.insert(
        environment.warnings.begin(),
        std::format("{}, so only the rails that passed are listed.",
                    report.verdict == Tristate::no ? "This node is not ready"
                                                   : "This node is not known to be ready"));
  } else if (!path->left_out.empty()) {
    environment.answer = path->has_failure ? Tristate::no : Tristate::unknown;
  }
  if (path->staged) {
    environment.warnings.emplace_back(
        "The driver moves registered GPU memory to host memory, so jobs go through host memory whatever is "
        "set. dmaready status gives the fix.");
  }
  for (const JobLibrary library : libraries)
    environment.libraries.push_back(make_library_advice(library, *path, own_network));
  return environment;
}

std::string format_as_shell(const JobEnvironment& environment) {
  std::string text = format_shell_comment(std::format("The path that dmaready measured on {}, with {}.",
                                                      environment.node, get_name(environment.mode)));
  for (const std::string& warning : environment.warnings) text += format_shell_comment("Warning: " + warning);
  for (const LibraryAdvice& advice : environment.libraries) {
    text += '\n';
    for (const std::string& loss : advice.by_default)
      text += format_shell_comment("With default settings, " + loss);
    for (const std::string& warning : advice.warnings) text += format_shell_comment("Warning: " + warning);
    for (const JobVariable& variable : advice.variables)
      text += std::format("{}export {}={}\n", format_shell_comment(variable.why), variable.name,
                          quote_for_shell(variable.value));
  }
  return text;
}

std::string format_as_json(const JobEnvironment& environment) {
  Json out = {{"schema", 1},
              {"node", environment.node},
              {"mode", environment.mode},
              {"verdict", environment.answer},
              {"warnings", environment.warnings},
              {"with_default_settings", Json::array()},
              {"variables", Json::array()}};
  for (const LibraryAdvice& advice : environment.libraries) {
    for (const std::string& loss : advice.by_default) out["with_default_settings"].push_back(loss);
    for (const std::string& warning : advice.warnings) out["warnings"].push_back(warning);
    for (const JobVariable& variable : advice.variables) {
      out["variables"].push_back({{"name", variable.name},
                                  {"value", variable.value},
                                  {"for", advice.library},
                                  {"why", variable.why}});
    }
  }
  return to_text(out, 2) + '\n';
}

}  // namespace dmaready
