#include "daemon/transfers/rdma/bench_request.h"

#include <algorithm>

#include "daemon/transfers/rdma/bench_socket.h"
#include "tests/fuzz/fuzz.h"

// All that bench rdma takes from the other end before a worker starts.
int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  if (const auto program = decode_bench_version(input)) require(size > 0);
  if (const auto offer = decode_bench_offer(input)) require(decode_bench_offer(encode(*offer)).has_value());
  if (const auto request = decode_bench_request(input)) {
    require(decode_bench_request(encode(*request)).has_value());
    require(std::ranges::max(request->job.sizes) * request->job.queue_pairs <= 256 << 20);
    require(match_rails(request->rails, request->rails).size() == request->rails.size());
  }
  return 0;
}
