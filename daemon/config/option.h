#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/clock.h"
#include "core/base/names.h"
#include "core/base/result.h"
#include "core/base/text.h"
#include "core/base/units.h"

namespace dmaready {

enum class ValueKind { text, file, directory, choice };

// What a value is, for the config file's reader and the shell completions.
struct ValueShape {
  ValueKind kind = ValueKind::text;
  std::vector<std::string> choices;
  bool list = false;  // a repeated flag or key then adds to it
};

// A parser is anything that takes text and returns a Result. One that reads more than plain text has shape().
template <class Parse>
ValueShape get_shape(const Parse& parse) {
  if constexpr (requires { parse.get_shape(); }) return parse.get_shape();
  return {};
}

// A function, with the shape of what it reads.
template <class T>
class Parser {
 public:
  Parser() = default;
  template <std::invocable<std::string_view> Parse>
    requires(!std::same_as<Parse, Parser>)
  Parser(Parse parse, ValueShape shape = {}) : parse_(std::move(parse)), shape_(std::move(shape)) {}

  Result<T> operator()(std::string_view text) const { return parse_(text); }
  const ValueShape& get_shape() const { return shape_; }

  // The same, with a further step, which takes the value and returns a Result<T>.
  template <class Step>
  Parser then(Step step) const {
    return {[parse = parse_, step](std::string_view text) { return parse(text).and_then(step); }, shape_};
  }

 private:
  std::function<Result<T>(std::string_view)> parse_;
  ValueShape shape_;
};

// One flag. The command line adds the name to the error of `apply`.
struct Option {
  std::string name;        // without the dashes
  std::string value_name;  // empty for a switch, which gets "true" or "false"
  std::string fallback;    // applied when nobody gives a value; empty for none
  std::string help;
  Parser<void> apply;  // a repeated list arrives once, joined by commas
  char letter = 0;
  bool positional = false;  // an argument, not a flag; it is required unless it is a list

  bool is_switch() const { return value_name.empty(); }
  bool is_list() const { return apply.get_shape().list; }
};
using Options = std::vector<Option>;

// An Option::apply that keeps what `parse` returns in `target`.
template <class T, class Parse>
Parser<void> store(T& target, Parse parse) {
  const ValueShape shape = get_shape(parse);
  return {[&target, parse = std::move(parse)](std::string_view text) -> Result<> {
            auto value = parse(text);
            DMAREADY_TRY(value);
            target = std::move(*value);
            return {};
          },
          shape};
}

// A required argument that names a file.
Option make_file_argument(std::string help, std::string& target);

// Parsers for store(), beside those of core/base/units.h.

Result<std::string> parse_text(std::string_view text);
Result<bool> parse_switch(std::string_view text);
// "80" or "80%". It warns of a bare "0.8", which may be meant as a fraction.
Result<double> parse_percent(std::string_view text);

// A path, kept as it was given.
Parser<std::string> make_file_path_parser();
// A path, made absolute. It need not exist.
Parser<std::string> make_directory_path_parser();

// Whether two names differ in no more than case, and in "-" against "_".
bool is_same_name(std::string_view one, std::string_view other);

template <class T>
auto make_range_parser(T minimum, T maximum) {
  return [minimum, maximum](std::string_view text) -> Result<T> {
    const auto value = parse_number<T>(text);
    if (value && *value >= minimum && *value <= maximum) return *value;
    return make_error("'{}' is not a {}number from {} to {}", text, std::is_integral_v<T> ? "whole " : "",
                      minimum, maximum);
  };
}

// The place of a name among these.
Parser<std::size_t> make_choice_parser(std::vector<std::string> names);

// Some of an enum's values.
template <NamedEnum E>
Parser<E> make_enum_parser(std::vector<E> allowed) {
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const E value : allowed) names.emplace_back(get_name(value));
  const auto choose = make_choice_parser(std::move(names));
  return {[choose, allowed](std::string_view text) {
            return choose(text).transform([&allowed](std::size_t index) { return allowed[index]; });
          },
          choose.get_shape()};
}

template <NamedEnum E>
struct NameParser {
  ValueShape get_shape() const { return {ValueKind::choice, {get_names(E{}).begin(), get_names(E{}).end()}}; }
  Result<E> operator()(std::string_view text) const {
    return make_choice_parser(get_shape().choices)(text).transform(
        [](std::size_t index) { return static_cast<E>(index); });
  }
};

// Any of an enum's values.
template <NamedEnum E>
inline constexpr NameParser<E> parse_name;

// Comma-separated items, each read by `parse`. Repeats count once.
template <class Parse>
auto make_list_parser(Parse parse) {
  using Item = typename std::invoke_result_t<Parse, std::string_view>::value_type;
  ValueShape shape = get_shape(parse);
  shape.list = true;
  const auto read = [parse = std::move(parse)](std::string_view text) -> Result<std::vector<Item>> {
    std::vector<Item> items;
    std::vector<std::string_view> observed;
    for (const auto piece : split(text, ',')) {
      if (std::find(observed.begin(), observed.end(), piece) != observed.end()) continue;
      observed.push_back(piece);
      auto item = parse(piece);
      DMAREADY_TRY(item);
      if constexpr (std::is_enum_v<Item>) {  // one name has several spellings
        if (std::ranges::contains(items, *item)) continue;
      }
      items.push_back(std::move(*item));
    }
    return items;
  };
  return Parser<std::vector<Item>>(read, std::move(shape));
}

}  // namespace dmaready
