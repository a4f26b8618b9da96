#include "core/protocol/record_request.h"

#include <cstdint>
#include <format>

#include "core/base/text.h"

namespace dmaready {

std::string encode(const RecordRequest& request) {
  return std::format("{} {}", request.receive, to_hex(request.send));
}

std::optional<RecordRequest> decode_record_request(std::string_view text) {
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const auto receive = parse_number<std::size_t>(text.substr(0, space));
  auto send = from_hex(text.substr(space + 1));
  return receive && send ? std::optional(RecordRequest{std::move(*send), *receive}) : std::nullopt;
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += std::format("{:02x}", byte);
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const auto byte = parse_number<std::uint8_t>(text.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return text.empty() ? std::optional(bytes) : std::nullopt;
}

}  // namespace dmaready
