
#include <format>

#include "core/base/join.h"
#include "probes/checks/checks.h"

namespace dmaready {

Findings check_kernel_features(const Readings& host) {
  const KernelReading& kernel = host.kernel;
  const KernelProperties& facts = kernel.facts;
  Findings found;
  if (facts.p2pdma == Tristate::no) {
    found.push_back(make_finding({}, Status::unsupported, Reason::p2pdma_disabled, kernel.p2pdma_evidence));
  }
  if (facts.move_notify == Tristate::no) {
    found.push_back(
        make_finding({}, Status::unsupported, Reason::move_notify_disabled, kernel.move_notify_evidence));
  }

  std::vector<std::string> open;
  if (facts.p2pdma == Tristate::unknown) open.emplace_back("P2PDMA");
  if (facts.move_notify == Tristate::unknown) open.emplace_back("move-notify");
  if (open.empty()) return found;
  std::string evidence =
      std::format("no config or symbol list tells whether {} has {}",
                  facts.release.empty() ? "this kernel" : facts.release, join_strings(open, " and "));
  if (facts.release.empty()) evidence += "; /proc/sys/kernel/osrelease cannot be read";
  if (!kernel.passed_over.empty())
    evidence += std::format("; passed over {}", join_strings(kernel.passed_over, "; "));
  found.push_back(make_finding({}, Status::unknown, Reason::kernel_config_unreadable, evidence));
  return found;
}

}  // namespace dmaready
