#pragma once

#include <format>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace dmaready {

// Formats each element of `items` with `format`, and puts `separator` between them.
template <std::ranges::input_range Range>
std::string join_strings(Range&& items, std::string_view separator,
                         std::format_string<std::ranges::range_reference_t<Range>&> format = "{}") {
  std::string joined;
  bool is_first = true;
  for (auto&& item : items) {
    if (!std::exchange(is_first, false)) joined += separator;
    joined += std::format(format, item);
  }
  return joined;
}

}  // namespace dmaready
