#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/base/descriptor.h"
#include "daemon/config/settings.h"
#include "daemon/transfers/fabric/peers.h"

namespace dmaready {

bool is_loopback(const std::string& host);

// Every address that the name stands for. Blocks for as long as the resolver does.
Result<std::vector<PeerAddress>> resolve_peer(const ListenAddress& peer, std::uint16_t usual_port);

// A socket that does not block. It is bound to `source` if that address can reach the peer.
Result<Descriptor> connect_to(const PeerAddress& peer, const std::string& source,
                              const std::stop_token& stop);

// Takes poll()'s events.
Result<> await_socket(const Descriptor& socket, short events, Uptime deadline, const std::stop_token& stop);

}  // namespace dmaready
