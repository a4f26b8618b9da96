#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/model/finding.h"

namespace dmaready {

inline constexpr std::size_t kMaxKernelConfigBytes = 4 << 20;

// Major, minor and patch level, from the start of a release or version.
using KernelVersion = std::array<int, 3>;
std::optional<KernelVersion> parse_kernel_version(std::string_view text);

struct KernelConfig {
  // What the file states; unknown where it has no line for the option.
  Tristate p2pdma = Tristate::unknown;
  Tristate move_notify = Tristate::unknown;
  Tristate hsa_amd_p2p = Tristate::unknown;

  bool whole = false;   // only then does a missing line mean anything
  std::string version;  // from the header; empty without one
  std::string release;  // where the distribution records `uname -r` apart from the header
};

// Takes plain or gzipped text. A file that is cut short or too large is an error.
Result<KernelConfig> parse_kernel_config(std::string_view bytes);

// Whether the config can be of this release. `named` says that its path already claims so.
bool describes_release(const KernelConfig& config, std::string_view release, bool named);

}  // namespace dmaready
