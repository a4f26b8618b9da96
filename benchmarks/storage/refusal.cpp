#include "benchmarks/storage/refusal.h"

#include <algorithm>

namespace dmaready {
namespace {

Problem attach_likeliest_cause(const Problem& refusal, LibraryStage stage,
                               const std::vector<RefusalCause>& causes) {
  const auto cause = std::ranges::find_if(causes, [stage](const RefusalCause& one) {
    const bool applies = one.reason == Reason::storage_bounced ||
                         (one.reason == Reason::volume_ineligible && stage == LibraryStage::open);
    return applies && (one.certain || !one.fix.empty());
  });
  return cause == causes.end() ? refusal
                               : Problem{refusal.status, cause->reason, refusal.message, cause->fix};
}

}  // namespace

Problem explain_refusal(Problem refusal, StorageMode mode, LibraryStage stage,
                        const std::vector<RefusalCause>& causes) {
  if (refusal.reason == Reason::udev_data_missing) {
    const auto udev = std::ranges::find(causes, Reason::udev_data_missing, &RefusalCause::reason);
    if (udev == causes.end()) {
      refusal = {refusal.status, Reason::storage_bounced, refusal.message};
    } else if (mode == StorageMode::bounced) {
      refusal.message += "; " + udev->message;
    }
  }
  const bool no_path = refusal.reason == Reason::storage_bounced;
  // The fallback needs no direct path.
  if (mode == StorageMode::bounced)
    return no_path ? Problem{Status::fail, Reason::io_error, refusal.message} : refusal;

  if (no_path && refusal.fix == describe(refusal.reason).fix)
    refusal = attach_likeliest_cause(refusal, stage, causes);
  for (const auto& cause : causes) refusal.message += "; " + cause.message;
  return refusal;
}

}  // namespace dmaready
