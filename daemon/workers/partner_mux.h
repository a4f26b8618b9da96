#pragma once

#include <cstddef>
#include <functional>

#include "daemon/workers/partner.h"

namespace dmaready {

// Carries several runs over one connection, whose other end must do the same. `run` is called for each, on a
// thread of its own and with a partner of its own. Blocks until all have returned.
Result<> multiplex_partner(Partner& shared, std::size_t runs,
                           const std::function<void(std::size_t, Partner&)>& run);

}  // namespace dmaready
