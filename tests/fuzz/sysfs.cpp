#include "core/base/text.h"
#include "core/model/pci_address.h"
#include "probes/gpu/kfd.h"
#include "probes/nic/nics.h"
#include "probes/pci/pci_link.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace dmaready;
  const std::string_view input(data, size);
  parse_kfd_properties(input);
  require(parse_port_rate(input) >= 0);
  require(compute_payload_bytes_per_second({parse_link_speed(input), 16}) >= 0);
  require(!sanitize_text(input).contains('\n'));
  if (const auto address = PciAddress::parse(input))
    require(PciAddress::parse(address->to_string()) == address);
  return 0;
}
