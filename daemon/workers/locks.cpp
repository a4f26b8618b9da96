#include "daemon/workers/locks.h"

#include <sys/file.h>

#include <expected>
#include <thread>

#include "daemon/workers/child.h"
#include "daemon/workers/worker.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr std::chrono::milliseconds kLockRetry{10};

// Returns how many of them somebody else holds.
std::size_t lock_each(const HostRoot& root, const std::set<std::string>& paths, const char* suffix,
                      std::vector<Descriptor>& held) {
  std::size_t taken = 0;
  for (const auto& path : paths) {
    auto directory = root.open(path + suffix, S_IFDIR);
    if (!directory) continue;  // a device that has gone is the worker's to report
    if (::flock(directory->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ++taken;
    held.push_back(std::move(*directory));
  }
  return taken;
}

}  // namespace

Attempt<ClaimLocks> ClaimLocks::acquire(const std::string& host_root, const Claim& claim, Seconds timeout,
                                        const std::stop_token& stop) {
  const HostRoot root(host_root);
  const Uptime deadline = BootClock::now() + timeout;
  std::optional<Uptime> orphaned_since;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kLockRetry)) {
    // All or nothing, so that two processes never hold a half each.
    ClaimLocks locks;
    const bool supervised = lock_each(root, claim.devices, "/power", locks.supervision) > 0;
    const std::size_t taken = supervised ? 0 : lock_each(root, claim.devices, "", locks.devices);
    if (!supervised && taken == 0 && lock_each(root, claim.shared, "", locks.shared) == 0) return locks;

    const Uptime now = BootClock::now();
    const bool orphaned = taken > 0 && !locks.supervision.empty();
    orphaned_since = orphaned ? std::optional(orphaned_since.value_or(now)) : std::nullopt;
    if (orphaned && now - *orphaned_since >= kKillTimeout) {
      // One that holds only some of these devices hung on something else, such as a disk.
      return std::unexpected(
          Problem{taken == locks.devices.size() ? Status::fail : Status::skipped, Reason::worker_stuck,
                  "a worker of an earlier dmaready process was killed, and still holds these devices"});
    }
    if ((!orphaned || timeout == Seconds::zero()) && now >= deadline) {
      return std::unexpected(
          Problem{Status::skipped, Reason::test_in_progress, "another dmaready holds these devices"});
    }
  }
  return std::unexpected(make_interruption_problem());
}

}  // namespace dmaready
