#include "daemon/transfers/fabric/messages.h"
#include "daemon/transfers/fabric/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  if (const auto request = decode_session_request(input)) {
    require(request->rail < request->rails.size() && decode_session_request(encode(*request)).has_value());
    require(match_rails(request->rails, request->rails).size() <= request->rails.size());
  }
  if (const auto response = decode_session_response(input))
    require(decode_session_response(encode(*response)).has_value());
  if (const auto peer = parse_peer(input)) require(!peer->host.empty());
  if (const auto leaves = PerRail::parse(input)) require(leaves->get_for_port({}).size() < size + 1);
  return 0;
}
