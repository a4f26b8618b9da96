#pragma once

#include <cstdint>
#include <optional>

namespace dmaready {

class HostRoot;

// The tightest limit on this process's memory, from its own cgroup up to the root, under cgroup v1 or v2;
// nothing if there is none. `own` is this process's view, which in a container is not the host's.
std::optional<std::uint64_t> get_memory_limit(const HostRoot& own);

// What that leaves for the workers, beside the daemon itself.
std::optional<std::uint64_t> compute_memory_allowance(const HostRoot& own);

// How many processes of this process's cgroup the kernel has killed for lack of memory; 0 if it does not say.
std::uint64_t read_oom_kills(const HostRoot& own);

}  // namespace dmaready
