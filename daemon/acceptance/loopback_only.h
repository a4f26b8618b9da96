#pragma once

#include "core/base/result.h"

namespace dmaready {

// Moves the calling thread, and the children that it goes on to start, into a new network namespace that has
// nothing but loopback. Needs CAP_SYS_ADMIN.
Result<> enter_private_network();

// A TCP port that is free on 127.0.0.1.
Result<int> find_free_loopback_port();

// Whether something listens on the port, in this process's network namespace.
bool is_listening(int pid, int port);

}  // namespace dmaready
