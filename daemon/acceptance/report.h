#pragma once

#include <string>
#include <vector>

#include "daemon/acceptance/comparison.h"
#include "daemon/verdict/report.h"

namespace dmaready {

// All that an acceptance run found.
struct AcceptanceReport {
  Report check;
  Properties tools;  // each one's version, or why it does not run
  std::vector<Comparison> comparisons;
  double tolerance = 0;  // percent

  // No after any disagreement; else yes if some measurements were compared.
  Tristate get_verdict() const;
};

std::string format_acceptance(const AcceptanceReport& report, const Kinds& kinds);
std::string serialize_acceptance(const AcceptanceReport& report);

}  // namespace dmaready
