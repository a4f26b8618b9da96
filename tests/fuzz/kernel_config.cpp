#include "probes/kernel/kernel_config.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  parse_kernel_version(input);
  if (const auto config = parse_kernel_config(input)) {
    describes_release(*config, "6.8.0-52-generic", true);
    describes_release(*config, input, false);
  }
  return 0;
}
