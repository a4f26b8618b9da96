#include "daemon/config/sources.h"

#include <algorithm>
#include <format>
#include <tuple>

#include <boost/algorithm/string/replace.hpp>

#include "core/base/join.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxQuotationLength = 80;

const Option* find_option_named(std::string_view name, const Options& options) {
  const auto found =
      std::ranges::find_if(options, [name](const Option& one) { return is_same_name(one.name, name); });
  return found == options.end() ? nullptr : &*found;
}

bool starts_comment(std::string_view text) { return text.starts_with('#') || text.starts_with(';'); }

// Takes one value from the front of `rest`: up to its closing quote, or else to a comment or one of `ends`.
Result<std::string_view> consume_value(std::string_view& rest, std::string_view ends) {
  rest = trim(rest);
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    const auto close = rest.find(rest.front(), 1);
    if (close == std::string_view::npos) return make_error("a quote is not closed");
    const auto value = rest.substr(1, close - 1);
    rest = trim(rest.substr(close + 1));
    return value;
  }
  std::size_t end = 0;
  for (; end < rest.size() && !ends.contains(rest[end]); ++end) {
    if (starts_comment(rest.substr(end)) && (end == 0 || trim(rest.substr(end - 1, 1)).empty())) break;
  }
  const auto value = trim(rest.substr(0, end));
  rest = trim(rest.substr(end));
  return value;
}

bool consume_delimiter(std::string_view& rest, char mark) {
  if (!rest.starts_with(mark)) return false;
  rest = trim(rest.substr(1));
  return true;
}

// What follows the "=". A list's items come back joined by commas.
Result<std::string> read_value(std::string_view rest, bool list) {
  const bool bracketed = list && consume_delimiter(rest, '[');
  std::vector<std::string_view> items;
  do {
    const auto item = consume_value(rest, bracketed ? ",] \t" : list ? ", \t" : "");
    DMAREADY_TRY(item);
    items.push_back(*item);
  } while (list && consume_delimiter(rest, ','));
  const bool closed = !bracketed || consume_delimiter(rest, ']');
  if (!rest.empty() && !starts_comment(rest)) {
    return make_error("'{}' is left over{}", rest.substr(0, kMaxQuotationLength),
                      list ? "; put commas between items, and quotes around one that holds a space" : "");
  }
  if (!closed) return make_error("a bracket is not closed; keep the list on one line");
  return join_strings(items, ",");
}

Result<> add_line(std::string_view line, const std::string& where, const Options& options,
                  SettingValues& values) {
  if (replace_invalid_utf8(line) != line || line.contains('\0')) {
    return make_error("{} is not UTF-8 text", where);
  }
  const auto equals = line.find('=');
  if (equals == std::string_view::npos) {
    return make_error("{} is not 'key = value': {}", where, line.substr(0, kMaxQuotationLength));
  }
  const auto key = trim(line.substr(0, equals));
  const Option* option = find_option_named(key, options);
  // The escaped form shows what cannot be seen.
  if (option == nullptr)
    return make_error("unknown setting {:?} on {}", key.substr(0, kMaxQuotationLength), where);

  const auto source = std::format("{} on {}", option->name, where);
  const auto text = read_value(trim(line.substr(equals + 1)), option->is_list());
  if (!text) return make_error("{}: {}", source, text.error().message);
  if (text->empty() && option->fallback.empty()) return {};  // left unset
  const auto [entry, fresh] = values.try_emplace(option->name, SettingValue{*text, source});
  if (!fresh && option->is_list()) {
    entry->second.text += "," + *text;
  } else if (entry->second.text != *text) {
    return make_error("{} is set again on {}, to another value", option->name, where);
  }
  return {};
}

// Each line that is neither empty nor a comment, and where it is.
std::vector<std::pair<std::string, std::string>> parse_setting_lines(std::string_view text,
                                                                     std::string_view name) {
  std::vector<std::pair<std::string, std::string>> lines;
  for (int number = 1; !text.empty(); ++number) {
    std::string whole(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(whole.size());
    boost::replace_all(whole, "\u00a0", " ");  // a no-break space is a space
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    if (const auto line = trim(whole); !line.empty() && !starts_comment(line)) {
      lines.emplace_back(line, std::format("line {} of {}", number, name));
    }
  }
  return lines;
}

}  // namespace

Result<SettingValues> parse_config(std::string_view text, std::string_view name, const Options& options) {
  SettingValues values;
  for (const auto& [line, where] : parse_setting_lines(text, name))
    DMAREADY_TRY(add_line(line, where, options, values));
  return values;
}

SettingValues select_config_values(std::string_view text, std::string_view name, const Options& options) {
  SettingValues values;
  for (const auto& [line, where] : parse_setting_lines(text, name))
    std::ignore = add_line(line, where, options, values);
  return values;
}

Variables read_variables(const char* const* environment, const Options& options) {
  constexpr std::string_view kPrefix = "DMAREADY_";
  Variables found;
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const auto equals = entry.find('=');
    if (!entry.starts_with(kPrefix) || equals == std::string_view::npos) continue;
    const std::string variable(entry.substr(0, equals));
    const Option* option = find_option_named(variable.substr(kPrefix.size()), options);
    if (option == nullptr) {
      found.unknown.push_back(variable);
    } else if (const auto text = trim(entry.substr(equals + 1)); !text.empty()) {
      found.values[option->name] = {std::string(text), variable};
    }
  }
  return found;
}

}  // namespace dmaready
