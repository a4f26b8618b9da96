#include "benchmarks/storage/path_proof.h"

#include <algorithm>
#include <expected>
#include <format>

namespace dmaready {

Attempt<> try_hipfile_path(const StorageLibrary& library, Lane& lane, std::size_t block_bytes) {
  const std::size_t aligned =
      std::min<std::size_t>(block_bytes, std::max(lane.get_file().get_alignment(), 4096U));
  const PathCounts before = library.get_paths();
  if (const CallResult first = lane.try_read(library, 0, aligned); first.value < 0) {
    const Problem problem = make_transfer_problem("hipFileRead", true, first, aligned, 0);
    if (problem.reason == Reason::storage_bounced) return std::unexpected(problem);
    // ROCr hides the errno of an ioctl that the driver lacks.
    if (first.value == -FileApi::kHipUnknownError) {
      return std::unexpected(Problem{Status::unsupported, Reason::storage_bounced,
                                     problem.message + " (the GPU driver has no storage interface)"});
    }
    // Other errors are left to the measurements, which tell a broken read from a broken write.
  }
  DMAREADY_TRY(evaluate_path(library, before, library.get_paths()));
  if (lane.try_read(library, 1, 255).value <= 0) return {};
  return std::unexpected(Problem{Status::unknown, Reason::storage_bounced,
                                 "hipFile served a misaligned read, so it ignores "
                                 "HIPFILE_ALLOW_COMPAT_MODE=false and may bounce any request",
                                 "Install a hipFile whose fallback can be turned off.", Fault::container});
}

Attempt<Tristate> evaluate_path(const StorageLibrary& library, const PathCounts& before,
                                const PathCounts& after) {
  if (!before || !after) return Tristate::yes;
  const std::uint64_t direct = after->direct - before->direct;
  const std::uint64_t bounced = after->bounced - before->bounced;
  if (bounced == 0) return direct > 0 ? Tristate::yes : Tristate::unknown;
  return std::unexpected(Problem{
      Status::unsupported, Reason::storage_bounced,
      std::format("{} counted {} of {} requests as bounced, with its fallback forbidden", library.get_name(),
                  bounced, bounced + direct),
      "Remove the causes listed, if any; else look for a setting or release of the library that bounces."});
}

}  // namespace dmaready
