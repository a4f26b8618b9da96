#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/base/clock.h"
#include "core/base/result.h"
#include "daemon/config/settings.h"
#include "daemon/transfers/fabric/peers.h"

namespace dmaready {

// Keeps the addresses that --peers stands for. A name server that is slow or down holds up no round for long,
// and takes away no peer. Thread-safe.
class PeerResolver {
 public:
  static constexpr Seconds kAddressTtl{20};
  // Then the remaining names wait for the next time.
  static constexpr Seconds kMaxLookUp{5};

  using Resolve = std::function<Result<std::vector<PeerAddress>>(const ListenAddress&)>;
  using Clock = std::function<Uptime()>;

  PeerResolver(const std::vector<ListenAddress>& names, Resolve resolve, Clock clock);

  // Fails only if no name has ever had an address.
  Result<std::shared_ptr<const PeerList>> get_peers();

 private:
  struct Name {
    ListenAddress name;
    std::vector<PeerAddress> addresses;
    bool has_failed = false;
  };

  void look_up_next();

  Resolve resolve_;
  Clock clock_;
  std::mutex mutex_;
  std::vector<Name> names_;
  std::size_t next_ = 0;
  Error last_error_;
  std::optional<Uptime> resolved_at_;
  std::shared_ptr<const PeerList> peers_;
};

}  // namespace dmaready
