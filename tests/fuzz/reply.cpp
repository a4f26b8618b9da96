#include "core/protocol/job.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  if (const auto reply = decode_reply(input)) require(decode_reply(encode(*reply)).has_value());
  return 0;
}
