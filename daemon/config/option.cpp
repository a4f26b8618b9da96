#include "daemon/config/option.h"

#include <cctype>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "core/base/join.h"

namespace dmaready {

Option make_file_argument(std::string help, std::string& target) {
  return {.name = "FILE",
          .value_name = "PATH",
          .help = std::move(help),
          .apply = store(target, make_file_path_parser()),
          .positional = true};
}

Result<std::string> parse_text(std::string_view text) { return std::string(text); }

Result<bool> parse_switch(std::string_view text) {
  const auto is = [text](std::string_view word) { return is_same_name(text, word); };
  if (is("true") || is("yes") || is("on") || is("1")) return true;
  if (is("false") || is("no") || is("off") || is("0")) return false;
  return make_error("'{}' is not true or false", text);
}

Result<double> parse_percent(std::string_view text) {
  const bool marked = text.ends_with('%');
  auto percent = make_range_parser(0.0, 100.0)(trim(text.substr(0, text.size() - (marked ? 1 : 0))));
  if (!percent) return make_error("'{}' is not a percentage from 0 to 100", text);
  if (!marked && *percent > 0 && *percent < 1) {
    spdlog::warn("the percentage {0} is read as {0}%, not as {1:g}%; write one of those to say which", text,
                 *percent * 100);
  }
  return percent;
}

Parser<std::string> make_file_path_parser() { return {parse_text, {ValueKind::file}}; }

Parser<std::string> make_directory_path_parser() {
  const auto absolute = [](std::string_view text) -> Result<std::string> {
    std::error_code error;
    std::string path = std::filesystem::absolute(text, error).native();
    if (text.empty() || error) return make_error("'{}' is not a path", text);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    return path;
  };
  return {absolute, {ValueKind::directory}};
}

bool is_same_name(std::string_view one, std::string_view other) {
  const auto plain = [](unsigned char letter) { return letter == '_' ? '-' : std::tolower(letter); };
  return std::ranges::equal(one, other, {}, plain, plain);
}

Parser<std::size_t> make_choice_parser(std::vector<std::string> names) {
  const auto find = [names](std::string_view text) -> Result<std::size_t> {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (is_same_name(names[index], text)) return index;
    }
    return make_error("'{}' is not one of {}", text, join_strings(names, ", "));
  };
  return {find, {ValueKind::choice, std::move(names)}};
}

}  // namespace dmaready
