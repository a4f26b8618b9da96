#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <thread>

#include "core/base/descriptor.h"
#include "daemon/transfers/fabric/sessions/secure_link.h"

namespace dmaready {

// Gives each incoming connection a thread, and passes on those that prove the secret. Those that have not yet
// are few, and the oldest makes room, so strangers can neither use up the daemon nor shut out its peers.
class InboundPeers {
 public:
  static constexpr std::size_t kMaxUnauthenticatedPeers = 32;
  static constexpr std::size_t kMaxInboundPeers = 256;

  using Serve = std::function<void(SecureLink&, const std::string& host, const std::stop_token&)>;

  InboundPeers(std::shared_ptr<const FabricKey> key, Serve serve)
      : key_(std::move(key)), serve_(std::move(serve)) {}

  // Returns at once. For one thread.
  void admit(Descriptor socket);
  void clear();

 private:
  enum class Stage { stranger, known, gone };
  struct InboundPeer {
    std::atomic<Stage> stage = Stage::stranger;
    std::jthread thread;
  };

  void serve_peer(InboundPeer& inbound_peer, Descriptor socket, const std::stop_token& stop) const;

  std::shared_ptr<const FabricKey> key_;
  Serve serve_;
  std::list<InboundPeer> inbound_peers_;  // the oldest first
};

}  // namespace dmaready
