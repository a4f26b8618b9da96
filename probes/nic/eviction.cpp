#include "probes/nic/eviction.h"

#include <algorithm>
#include <array>
#include <format>

namespace dmaready {
namespace {

// Broadcom (bnxt_re), Pensando (ionic), Intel (irdma) and Amazon (efa).
constexpr auto kPinningVendors = std::to_array<std::uint32_t>({0x14e4, 0x1dd8, 0x8086, 0x1d0f});

bool release_precedes(std::string_view release, const std::vector<int>& limit) {
  std::vector<int> numbers;
  for (const auto part : split(release.substr(0, release.find_first_not_of("0123456789.")), '.')) {
    numbers.push_back(parse_number<int>(part).value_or(0));
  }
  return !numbers.empty() && numbers < limit;
}

}  // namespace

std::optional<std::string> explain_eviction(const HostRoot& root, std::uint32_t nic_vendor) {
  if (!std::ranges::contains(kPinningVendors, nic_vendor)) return std::nullopt;
  const auto explain = [](const std::string& driver) {
    return std::format("this NIC's driver pins the buffer, and {} moves pinned buffers to host memory",
                       driver);
  };
  // Only the DKMS module has a version of its own.
  if (const auto dkms = root.read_value("/sys/module/amdgpu/version")) {
    return release_precedes(*dkms, {6, 14, 14}) ? std::optional(explain("amdgpu " + *dkms)) : std::nullopt;
  }
  const auto kernel = root.read_value("/proc/sys/kernel/osrelease").value_or("");
  return release_precedes(kernel, {6, 15}) ? std::optional(explain("the amdgpu of Linux " + kernel))
                                           : std::nullopt;
}

}  // namespace dmaready
