#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dmaready {

std::string_view trim(std::string_view text);

// The trimmed pieces between separators, without the empty ones. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

// The whole of `text` as a number, or nothing. Base 16 allows a leading "0x".
template <class T>
std::optional<T> parse_number(std::string_view text, int base = 10) {
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  T value{};
  const char* const first = std::to_address(text.begin());
  const char* const last = std::to_address(text.end());
  std::from_chars_result parsed{};
  if constexpr (std::is_floating_point_v<T>) {
    parsed = std::from_chars(first, last, value);
  } else {
    parsed = std::from_chars(first, last, value, base);
  }
  return parsed.ec == std::errc() && parsed.ptr == last ? std::optional(value) : std::nullopt;
}

// Bytes that are not UTF-8, which host files and drivers can supply, become U+FFFD.
std::string replace_invalid_utf8(std::string_view text);

// Outside text made safe for one line of a terminal or log: control characters become spaces.
std::string sanitize_text(std::string_view text);

// "64 KiB", "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

// A rate in fixed notation, with at least two significant digits: "48.3", "2.08", "0.0062".
std::string format_significant(double rate);

}  // namespace dmaready
