#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <format>

#include "probes/checks/checks.h"
#include "probes/host/own_process.h"

namespace dmaready {
namespace {

// A scheduled transfer locks 4 MiB and its queues; the host-to-host control locks twice that.
constexpr rlim_t kMinLockedMemory = 5 << 20;
constexpr rlim_t kSufficientLockedMemory = 16 << 20;

// The kernel honours the capability only in the first user namespace.
bool may_lock_without_limit() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0 && !is_in_nested_user_namespace();
}

}  // namespace

Findings check_memlock(const Readings& host) {
  rlimit limit{};
  if (host.hardware.inventory.nics.empty() || ::getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return {};
  if (limit.rlim_cur >= kSufficientLockedMemory || may_lock_without_limit()) return {};
  return {make_finding({}, limit.rlim_cur < kMinLockedMemory ? Status::fail : Status::warn,
                       Reason::memlock_low,
                       std::format("the memlock limit is {}, without CAP_IPC_LOCK; the tests need up to {}",
                                   format_bytes(limit.rlim_cur), format_bytes(kSufficientLockedMemory)))};
}

}  // namespace dmaready
