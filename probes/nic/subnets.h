#pragma once

// What the kernel's routes say of the addresses in RoCE GIDs.

#include <string>

#include "probes/nic/gids.h"

namespace dmaready {

class HostRoot;

// Such as "198.18.0.0/24". Empty for a link-local address, and for one whose subnet is not shown.
std::string get_subnet(const HostRoot& root, const GidBytes& gid);

// True only if no route of this interface can lead to the IPv4 address in `gid`.
bool lacks_route(const HostRoot& root, const std::string& interface, const GidBytes& gid);

// "198.18.0.1" or "fe80::1".
std::string format_gid(const GidBytes& gid);

}  // namespace dmaready
