#include "core/base/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <iterator>

#include <utf8.h>

namespace dmaready {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const auto first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return text.substr(0, 0);  // never a null pointer, for C interfaces
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const auto end = text.find(separator);
    if (const auto piece = trim(text.substr(0, end)); !piece.empty()) pieces.push_back(piece);
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return pieces;
}

std::string replace_invalid_utf8(std::string_view text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::string sanitize_text(std::string_view text) {
  std::string out = replace_invalid_utf8(text);
  for (std::size_t at = 0; at < out.size(); ++at) {
    const auto byte = static_cast<unsigned char>(out[at]);
    if (byte < 0x20 || byte == 0x7f) out[at] = ' ';
    // U+0080 to U+009F, which some terminals also obey.
    if (byte == 0xc2 && (static_cast<unsigned char>(out[at + 1]) & 0xe0) == 0x80) out[at] = out[at + 1] = ' ';
  }
  return out;
}

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return std::format("{:.4g} {}", amount, kUnits[unit]);
}

std::string format_significant(double rate) {
  constexpr int kMaxDecimals = 9;
  int decimals = rate < 10 ? 2 : 1;
  if (rate > 0 && rate < 0.1)
    decimals = std::min(1 - static_cast<int>(std::floor(std::log10(rate))), kMaxDecimals);
  return std::format("{:.{}f}", rate, decimals);
}

}  // namespace dmaready
