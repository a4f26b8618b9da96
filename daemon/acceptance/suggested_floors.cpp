#include "daemon/acceptance/suggested_floors.h"

#include <algorithm>
#include <cmath>
#include <format>

namespace dmaready {
namespace {

// Shares of the slowest measurement. Drives vary more from run to run than links do.
constexpr double kSuggestedWarn = 0.9;
constexpr double kSuggestedFail = 0.6;
constexpr double kSuggestedStorage = 0.5;

std::string format_percent_floor(std::string_view key, const std::vector<double>& percents, double share,
                                 std::string_view pairs) {
  if (percents.empty()) return std::format("# {}: no figure from {}.\n", key, pairs);
  const double slowest = std::ranges::min(percents);
  return std::format("# The slowest figure from {} was {:.0f}% of the expected bandwidth.\n{} = {:.0f}\n",
                     pairs, slowest, key, std::floor(std::min(slowest, 100.0) * share));
}

std::string format_storage_floor(const std::vector<double>& gigabytes) {
  if (gigabytes.empty()) return "# storage-floor: no figure from any GPU and volume.\n";
  const double slowest = std::ranges::min(gigabytes);
  return std::format(
      "# The slowest figure from any GPU and volume was {:.3g} GB/s.\nstorage-floor = {:.2g}\n", slowest,
      slowest * kSuggestedStorage);
}

}  // namespace

std::string suggest_floors(const Report& report) {
  std::vector<double> all;
  std::vector<double> near;
  std::vector<double> distant;
  std::vector<double> storage;
  for (const Finding& finding : report.findings) {
    if (!finding.measurement || finding.mode == RdmaMode::host) continue;
    if (finding.subject.check == Check::storage) storage.push_back(*finding.get_rate() / kGigabyte);
    const auto pair = std::ranges::find_if(report.pairs, [&finding](const Pair& one) {
      return one.gpu == finding.subject.gpu && one.port == finding.subject.port;
    });
    // A buffer that left VRAM is what a floor should catch, not what it should allow.
    if (!finding.expected_bytes_per_second || finding.direct == Tristate::no || pair == report.pairs.end())
      continue;
    all.push_back(100 * *finding.get_rate() / *finding.expected_bytes_per_second);
    (pair->distance == Distance::same_switch ? near : distant).push_back(all.back());
  }
  const bool doubtful = report.ready != Tristate::yes && !(all.empty() && storage.empty());
  return (doubtful
              ? "# This node is not ready. Take floors from it only if you know its figures are healthy.\n"
              : "") +
         format_percent_floor("floor-warn", all, kSuggestedWarn, "any pair") +
         format_percent_floor("floor-fail", near, kSuggestedFail, "a pair on one switch") +
         format_percent_floor("floor-fail-distant", distant, kSuggestedFail, "a pair further apart") +
         format_storage_floor(storage);
}

}  // namespace dmaready
