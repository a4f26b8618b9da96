#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <variant>

#include "core/base/names.h"

namespace dmaready {

// A value of any one of several named enums, whose names must not overlap.
template <NamedEnum... Enums>
class AnyOf {
 public:
  AnyOf() = default;
  template <class E>
    requires(std::same_as<E, Enums> || ...)
  constexpr AnyOf(E value) : value_(value) {}

  static std::optional<AnyOf> parse_name(std::string_view name) {
    std::optional<AnyOf> found;
    const auto consider = [&found](auto value) {
      if (value) found = *value;
    };
    (consider(from_name<Enums>(name)), ...);
    return found;
  }

  std::size_t index() const { return value_.index(); }
  friend std::string_view get_name(const AnyOf& any) {
    return std::visit([](auto value) { return get_name(value); }, any.value_);
  }
  friend auto operator<=>(const AnyOf&, const AnyOf&) = default;

 private:
  std::variant<Enums...> value_;
};

// One function object made of several, for std::visit.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace dmaready
