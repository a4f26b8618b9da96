#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace dmaready {

using Names = std::span<const std::string_view>;

// An enum that users see. get_names() lists its spellings in the order of its values.
template <class E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) { Names(get_names(value)); };

template <NamedEnum E>
std::string_view get_name(E value) {
  return get_names(value)[std::to_underlying(value)];
}

template <NamedEnum E>
std::optional<E> from_name(std::string_view name) {
  const Names names = get_names(E{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index] == name) return static_cast<E>(index);
  }
  return std::nullopt;
}

template <NamedEnum E>
std::vector<E> get_enum_values() {
  std::vector<E> values(get_names(E{}).size());
  for (std::size_t index = 0; index < values.size(); ++index) values[index] = static_cast<E>(index);
  return values;
}

}  // namespace dmaready

// Gives an enum its spellings, in the order of its values.
#define DMAREADY_NAMES(Enum, ...)                               \
  inline ::dmaready::Names get_names(Enum) {                    \
    static constexpr std::string_view kNames[] = {__VA_ARGS__}; \
    return kNames;                                              \
  }
