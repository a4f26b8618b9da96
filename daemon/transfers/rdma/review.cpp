#include "daemon/transfers/rdma/review.h"

#include <algorithm>
#include <format>
#include <map>

#include "core/base/median.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

constexpr double kSlowRatio = 0.85;
constexpr std::size_t kMinSiblings = 3;

bool is_loopback_failure(const Finding& finding) {
  return has_failed(finding) && is_nic_error(finding.problem->reason);
}

// Jobs do not use loopback, so a node where it has never worked at all may be perfectly well.
void flag_suspect_loopback(Findings& findings) {
  std::set<Subject> failed_without_gpu;
  for (const Finding& finding : findings) {
    if (finding.measurement) return;
    if (is_loopback_failure(finding) && (!finding.mode || finding.mode == RdmaMode::host))
      failed_without_gpu.insert(finding.subject);
  }
  for (Finding& finding : findings) {
    if (!is_loopback_failure(finding) || !failed_without_gpu.contains(finding.subject)) continue;
    finding.problem = Problem{Status::unknown, Reason::loopback_unproven,
                              std::format("{}: {}. Loopback has never worked on any rail here; likely causes "
                                          "are an address inside a VRF, firmware that "
                                          "blocks loopback, and an unusable GID or P_Key",
                                          get_name(finding.problem->reason), finding.get_message())};
  }
}

// Pairs of the same hardware, at the same distance.
using SimilarityKey = std::tuple<Mode, Direction, std::string, std::string, Distance, double>;

std::optional<SimilarityKey> compute_likeness(const Finding& figure, const HostScan& scan) {
  const auto pair = std::ranges::find_if(scan.pairs, [&](const Pair& one) {
    return one.gpu == figure.subject.gpu && one.port == figure.subject.port;
  });
  if (!figure.measurement || figure.mode == RdmaMode::host || !figure.expected_bytes_per_second ||
      pair == scan.pairs.end())
    return std::nullopt;
  const Gpu* gpu = scan.inventory.find_gpu(pair->gpu);
  const Nic* nic = scan.inventory.find_nic(pair->port.name);
  if (gpu == nullptr || nic == nullptr || !nic->pci) return std::nullopt;
  return SimilarityKey{*figure.mode,          *figure.direction, gpu->pci.get_model(),
                       nic->pci->get_model(), pair->distance,    *figure.expected_bytes_per_second};
}

void warn_if_slower(Finding& figure, double usual, Reason reason, std::string_view whose) {
  if (figure.problem || *figure.get_rate() >= kSlowRatio * usual) return;
  figure.problem =
      Problem{Status::warn, reason,
              std::format("{} GB/s is {:.0f}% of {}, {}", format_significant(*figure.get_rate() / kGigabyte),
                          std::floor(100 * *figure.get_rate() / usual), whose,
                          format_significant(usual / kGigabyte))};
}

}  // namespace

void review_rdma(Findings& findings, const HostScan& scan, const SpeedBaseline& past) {
  if (!past.has_worked) flag_suspect_loopback(findings);

  std::map<SimilarityKey, std::vector<Finding*>> siblings;
  for (Finding& finding : findings) {
    const auto likeness = compute_likeness(finding, scan);
    if (!likeness) continue;
    siblings[*likeness].push_back(&finding);
    const auto before =
        past.before_software_change.find({finding.subject, *finding.mode, *finding.direction});
    if (before != past.before_software_change.end())
      warn_if_slower(finding, before->second, Reason::slower_than_before,
                     "its figure before the software changed");
  }
  for (const auto& [likeness, figures] : siblings) {
    if (figures.size() < kMinSiblings) continue;
    std::vector<double> rates;
    for (const Finding* figure : figures) rates.push_back(*figure->get_rate());
    for (Finding* figure : figures)
      warn_if_slower(*figure, compute_median(rates), Reason::slower_than_siblings,
                     "the median of like pairs");
  }
}

}  // namespace dmaready
