#pragma once

// JSON for what crosses the worker's pipe or is stored. Every from_json throws std::exception on bad input.

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>

#include <nlohmann/json.hpp>

#include "core/base/any_of.h"
#include "core/base/names.h"
#include "core/base/result.h"

template <dmaready::NamedEnum E>
struct nlohmann::adl_serializer<E> {
  static void to_json(nlohmann::json& out, E value) { out = dmaready::get_name(value); }
  static void from_json(const nlohmann::json& in, E& value) {
    const auto named = dmaready::from_name<E>(in.get_ref<const std::string&>());
    if (!named) throw std::invalid_argument("unknown name " + in.dump());
    value = *named;
  }
};

template <class... Enums>
struct nlohmann::adl_serializer<dmaready::AnyOf<Enums...>> {
  using Any = dmaready::AnyOf<Enums...>;
  static void to_json(nlohmann::json& out, const Any& value) { out = get_name(value); }
  static void from_json(const nlohmann::json& in, Any& value) {
    const auto named = Any::parse_name(in.get_ref<const std::string&>());
    if (!named) throw std::invalid_argument("unknown name " + in.dump());
    value = *named;
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(nlohmann::json& out, const std::optional<T>& value) {
    out = value ? nlohmann::json(*value) : nlohmann::json();
  }
  static void from_json(const nlohmann::json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

// A variant is an object with one key: the `kName` of its alternative.
template <class... Ts>
struct nlohmann::adl_serializer<std::variant<Ts...>> {
  static void to_json(nlohmann::json& out, const std::variant<Ts...>& value) {
    std::visit([&out]<class T>(const T& one) { out[T::kName] = one; }, value);
  }
  static void from_json(const nlohmann::json& in, std::variant<Ts...>& value) {
    if ((in.count(Ts::kName) + ...) != 1) throw std::invalid_argument("exactly one known part is needed");
    ((in.contains(Ts::kName) ? void(value = in.at(Ts::kName).template get<Ts>()) : void()), ...);
  }
};

// Lengths of time are seconds, and so are points in time, counted from their clock's start.
template <class Rep>
struct nlohmann::adl_serializer<std::chrono::duration<Rep>> {
  static void to_json(nlohmann::json& out, std::chrono::duration<Rep> value) { out = value.count(); }
  static void from_json(const nlohmann::json& in, std::chrono::duration<Rep>& value) {
    // Within this, sums and differences cannot overflow.
    if (std::abs(in.get<double>()) > 1e12) throw std::invalid_argument("a time is out of range");
    value = std::chrono::duration<Rep>(in.get<Rep>());
  }
};

template <class Clock, class Duration>
struct nlohmann::adl_serializer<std::chrono::time_point<Clock, Duration>> {
  using Point = std::chrono::time_point<Clock, Duration>;
  static void to_json(nlohmann::json& out, Point value) { out = value.time_since_epoch(); }
  static void from_json(const nlohmann::json& in, Point& value) { value = Point(in.get<Duration>()); }
};

namespace dmaready {

using Json = nlohmann::json;

// With these two, one list of keys and members both writes and reads an object. What has no value is left
// out.
struct JsonWriter {
  Json& out;
  template <class T>
  void operator()(const char* key, const T& value) const {
    if (Json encoded = value; !encoded.is_null()) out[key] = std::move(encoded);
  }
};

struct JsonReader {
  const Json& in;
  template <class T>
  void operator()(const char* key, T& value) const {
    if (const auto found = in.find(key); found != in.end()) value = found->template get<T>();
  }
};

// Bytes that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Throws std::exception on bad syntax, or on nesting deeper than any of our formats has.
Json parse_json(std::string_view text);

template <class T>
Result<T> from_json_value(const Json& value) try {
  return value.get<T>();
} catch (const std::exception& error) {
  return make_error("{}", error.what());
}

}  // namespace dmaready
