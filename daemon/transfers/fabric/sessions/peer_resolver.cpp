#include "daemon/transfers/fabric/sessions/peer_resolver.h"

#include <expected>
#include <utility>

#include <spdlog/spdlog.h>

namespace dmaready {

PeerResolver::PeerResolver(const std::vector<ListenAddress>& names, Resolve resolve, Clock clock)
    : resolve_(std::move(resolve)), clock_(std::move(clock)) {
  for (const ListenAddress& name : names) names_.push_back({name});
}

void PeerResolver::look_up_next() {
  Name& name = names_[next_++ % names_.size()];
  if (auto found = resolve_(name.name)) {
    name.addresses = std::move(*found);
  } else {
    last_error_ = found.error();
    if (!std::exchange(name.has_failed, true)) spdlog::warn("peers: {}", last_error_.message);
  }
}

Result<std::shared_ptr<const PeerList>> PeerResolver::get_peers() {
  const std::scoped_lock lock(mutex_);
  if (const Uptime began = clock_(); !resolved_at_ || began >= *resolved_at_ + kAddressTtl) {
    for (std::size_t count = 0; count < names_.size() && clock_() < began + kMaxLookUp; ++count)
      look_up_next();
    std::vector<PeerAddress> addresses;
    for (const Name& name : names_) addresses.append_range(name.addresses);
    peers_ = std::make_shared<const PeerList>(std::move(addresses));
    resolved_at_ = clock_();
  }
  if (peers_->size() == 0) return std::unexpected(last_error_);
  return peers_;
}

}  // namespace dmaready
