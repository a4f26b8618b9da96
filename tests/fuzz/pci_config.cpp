#include "probes/pci/pci_config.h"

#include <string>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  require(!find_acs_control(input) || size >= 256);
  find_acs_control(std::string(256, '\0') + std::string(input));
  if (const auto control = find_device_control(input)) require(control->read_request_bytes >= 128);
  return 0;
}
