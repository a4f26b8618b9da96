#include <format>

#include "probes/checks/checks.h"

namespace dmaready {

Findings check_kernel_safety(const Readings& host) {
  if (!host.kernel.facts.p2pdma_unsafe) return {};
  return {make_finding(
      {}, Status::warn, Reason::kernel_p2pdma_unsafe,
      std::format("AMD warns that P2PDMA can corrupt memory on {}, so direct storage is not tested",
                  host.kernel.facts.release))};
}

}  // namespace dmaready
