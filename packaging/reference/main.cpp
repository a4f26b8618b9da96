// write-reference TEMPLATE OUTPUT: runs during the build, and fills in the template's @MARKERS@.

#include <map>

#include "core/base/files.h"
#include "core/base/version.h"
#include "packaging/reference/reference.h"

namespace dmaready {
namespace {

Result<> fill_in(const char* template_file, const char* output) {
  const std::map<std::string_view, std::string (*)(Tables&)> parts = {
      {"@VERSION@", [](Tables&) { return std::string(kVersion); }},
      {"@MAN_COMMANDS@\n", format_man_commands},
      {"@MAN_SETTINGS@\n", format_man_settings},
      {"@CONFIG_SETTINGS@\n", format_config_settings},
      {"@BASH_TABLES@\n", format_bash_tables},
      {"@ZSH_CASES@\n", format_zsh_cases},
      {"@FISH_LINES@\n", format_fish_lines}};
  auto text = read_file(template_file, 1 << 20);
  DMAREADY_TRY(text);
  Tables tables;
  for (const auto& [marker, part] : parts) {
    if (const auto at = text->find(marker); at != std::string::npos)
      text->replace(at, marker.size(), part(tables));
  }
  return replace_file(std::filesystem::absolute(output), *text);
}

}  // namespace

std::string escape_with_backslash(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.contains(letter)) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace dmaready

int main(int argc, char** argv) {
  using namespace dmaready;
  if (argc != 3) return report_error(kExitUsage, "write-reference takes a template and an output file");
  const auto written = fill_in(argv[1], argv[2]);
  return written ? kExitYes : report_error(kExitNo, written.error().message);
}
