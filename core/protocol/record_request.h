#pragma once

// The text of a Relay when the other end is perftest, whose records are bare bytes with no framing. The
// parent answers with the bytes that came, in hex.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace dmaready {

struct RecordRequest {
  std::string send;         // in one piece, or perftest takes it for an error
  std::size_t receive = 0;  // bytes, afterwards
};
std::string encode(const RecordRequest& request);
std::optional<RecordRequest> decode_record_request(std::string_view text);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

}  // namespace dmaready
