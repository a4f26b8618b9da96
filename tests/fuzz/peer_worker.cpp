#include "benchmarks/rdma/peer/messages.h"
#include "benchmarks/rdma/peer/perftest_records.h"
#include "core/protocol/record_request.h"
#include "tests/fuzz/fuzz.h"

// All that a worker takes from the other end of a run.
int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  if (const auto hello = decode_hello(input)) {
    require(decode_hello(encode(*hello)).has_value());
    const auto route = find_route_between(hello->endpoint, hello->endpoint, {.end = RdmaEnd::leader});
    require(!route || convert_mtu_to_bytes(route->mtu) <= 4096);
  }
  if (const auto turn = decode_turn(input)) require(decode_turn(encode(*turn)).has_value());
  if (const auto key = decode_perftest_key(input)) require(encode(*key).size() == size);
  if (const auto mtu = decode_perftest_mtu(input)) require(convert_mtu_to_bytes(*mtu) <= 4096);
  if (const auto request = decode_record_request(input))
    require(from_hex(to_hex(request->send)) == request->send);
  return 0;
}
