#include "core/base/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <span>

#include "core/base/text.h"

namespace dmaready {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

// Takes one number and its unit from the front of `text`.
std::optional<double> consume_quantity(std::string_view& text, std::span<const Unit> units) {
  constexpr std::string_view kDigits = "0123456789.";
  const auto number = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(number.size());
  const auto unit_text = text.substr(0, text.find_first_of(kDigits));
  text.remove_prefix(unit_text.size());
  const auto unit = std::ranges::find_if(units, [name = trim(unit_text)](const Unit& candidate) {
    return std::ranges::equal(name, candidate.name, {}, [](unsigned char c) { return std::tolower(c); });
  });
  const auto amount = parse_number<double>(number);
  return amount && unit != units.end() ? std::optional(*amount * unit->factor) : std::nullopt;
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  static constexpr auto kUnits = std::to_array<Unit>({{"", 1},
                                                      {"b", 1},
                                                      {"k", 0x1p10},
                                                      {"ki", 0x1p10},
                                                      {"kib", 0x1p10},
                                                      {"kb", 1e3},
                                                      {"m", 0x1p20},
                                                      {"mi", 0x1p20},
                                                      {"mib", 0x1p20},
                                                      {"mb", 1e6},
                                                      {"g", 0x1p30},
                                                      {"gi", 0x1p30},
                                                      {"gib", 0x1p30},
                                                      {"gb", 1e9},
                                                      {"t", 0x1p40},
                                                      {"ti", 0x1p40},
                                                      {"tib", 0x1p40},
                                                      {"tb", 1e12}});
  std::string_view rest = text;
  const auto bytes = consume_quantity(rest, kUnits);
  if (!bytes || !rest.empty() || *bytes > 0x1p53 || std::abs(*bytes - std::round(*bytes)) > 1e-3) {
    return make_error("'{}' is not a size such as 4096, 64KiB or 1GiB", text);
  }
  return static_cast<std::uint64_t>(std::round(*bytes));
}

Result<std::chrono::duration<double>> parse_duration(std::string_view text) {
  static constexpr auto kUnits = std::to_array<Unit>(
      {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}});
  constexpr double kMaxValue = 366 * 86400;
  double total = 0;
  std::string_view rest = text;
  for (std::span<const Unit> units = kUnits; !rest.empty(); units = std::span(kUnits).subspan(1)) {
    // Only a number that stands alone may go without a unit.
    const bool alone = rest.find_first_not_of("0123456789.") == std::string_view::npos;
    const auto part = consume_quantity(rest, alone ? units : std::span(kUnits).subspan(1));
    if (!part) return make_error("'{}' is not a duration such as 30s, 15m or 6h", text);
    total += *part;
  }
  if (total < 1e-3 || total > kMaxValue) return make_error("'{}' is not a duration from 1ms to 366d", text);
  return std::chrono::duration<double>(total);
}

}  // namespace dmaready
