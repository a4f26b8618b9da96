#include "daemon/transfers/fabric/sessions/inbound_peers.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "daemon/workers/addresses.h"

namespace dmaready {

void InboundPeers::admit(Descriptor socket) try {
  inbound_peers_.remove_if(
      [](const InboundPeer& one) { return one.stage == Stage::gone || !one.thread.joinable(); });
  const auto is_stranger = [](const InboundPeer& one) {
    return one.stage == Stage::stranger && !one.thread.get_stop_token().stop_requested();
  };
  if (std::cmp_greater_equal(std::ranges::count_if(inbound_peers_, is_stranger), kMaxUnauthenticatedPeers)) {
    if (const auto oldest = std::ranges::find_if(inbound_peers_, is_stranger); oldest != inbound_peers_.end())
      oldest->thread.request_stop();
  }
  if (inbound_peers_.size() >= kMaxInboundPeers) return;
  InboundPeer& inbound_peer = inbound_peers_.emplace_back();
  inbound_peer.thread =
      std::jthread([this, &inbound_peer, owned = std::move(socket)](const std::stop_token& stop) mutable {
        serve_peer(inbound_peer, std::move(owned), stop);
        inbound_peer.stage = Stage::gone;
      });
} catch (const std::system_error& error) {
  spdlog::warn("cannot start a thread for an inbound peer: {}", error.what());
}

void InboundPeers::clear() {
  for (InboundPeer& inbound_peer : inbound_peers_) inbound_peer.thread.request_stop();
  inbound_peers_.clear();
}

void InboundPeers::serve_peer(InboundPeer& inbound_peer, Descriptor socket, const std::stop_token& stop) const
    try {
  const std::string host = get_socket_address(socket.get(), ::getpeername).host;
  const auto link = SecureLink::accept(*key_, std::move(socket), stop);
  if (!link) return spdlog::debug("refused a session with {}: {}", host, link.error().message);
  inbound_peer.stage = Stage::known;
  serve_(**link, host, stop);
} catch (const std::exception& error) {
  spdlog::error("internal error in a peer session: {}", error.what());
}

}  // namespace dmaready
