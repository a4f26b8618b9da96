#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "core/base/descriptor.h"
#include "daemon/transfers/fabric/peers.h"
#include "daemon/workers/partner.h"

namespace dmaready {

// The shared secret, ready for TLS 1.3 with a pre-shared key. TLS then proves to each end that the other has
// it, hides the keys to memory, and makes a recording useless. Thread-safe.
class FabricKey;
Result<std::shared_ptr<const FabricKey>> read_fabric_key(const std::string& file);

// One connection between two daemons. An error whose code is EACCES means that the other end is there, and
// will not talk to us.
class SecureLink : public Partner {
 public:
  static constexpr Seconds kShutdownTimeout{5};

  // Asks a daemon's HTTP port to change to our protocol. `source` is this node's own address, or empty.
  static Result<std::unique_ptr<SecureLink>> dial(const FabricKey& key, const PeerAddress& peer,
                                                  const std::string& source, const std::stop_token& stop);
  // Takes a socket on which our HTTP server has agreed to that.
  static Result<std::unique_ptr<SecureLink>> accept(const FabricKey& key, Descriptor socket,
                                                    const std::stop_token& stop);

  // Blocks for up to kShutdownTimeout.
  virtual Result<std::string> await_line(const std::stop_token& stop) = 0;
};

}  // namespace dmaready
