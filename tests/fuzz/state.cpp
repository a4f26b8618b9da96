#include "daemon/state/state_json.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  if (const auto state = decode_state(input)) require(decode_state(encode_state(*state)).has_value());
  return 0;
}
