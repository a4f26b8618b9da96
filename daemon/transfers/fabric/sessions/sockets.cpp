#include "daemon/transfers/fabric/sessions/sockets.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "daemon/workers/addresses.h"

namespace dmaready {
namespace {

constexpr Seconds kConnectTimeout{2};  // long enough for one lost packet

}  // namespace

bool is_loopback(const std::string& host) {
  return host.starts_with("127.") || host == "::1" || host == "localhost";
}

Result<std::vector<PeerAddress>> resolve_peer(const ListenAddress& peer, std::uint16_t usual_port) {
  const std::uint16_t port = peer.port != 0 ? peer.port : usual_port;
  const auto found = look_up(peer.host, port, 0);
  DMAREADY_TRY(found);
  std::vector<PeerAddress> addresses;
  for (const addrinfo* one = found->get(); one != nullptr; one = one->ai_next)
    addresses.push_back({get_numeric_address(one->ai_addr, one->ai_addrlen).host, port});
  return addresses;
}

Result<Descriptor> connect_to(const PeerAddress& peer, const std::string& source,
                              const std::stop_token& stop) {
  const auto found = look_up(peer.host, peer.port, AI_NUMERICHOST);
  DMAREADY_TRY(found);
  const addrinfo& target = **found;
  Descriptor socket(::socket(target.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return make_system_error("socket");
  int value = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &value, sizeof value);
  // The peer calls back on the address that we call from.
  const auto own = look_up(source, 0, AI_NUMERICHOST, target.ai_family);
  if (own && is_loopback(source) == is_loopback(peer.host) &&
      ::bind(socket.get(), (*own)->ai_addr, (*own)->ai_addrlen) != 0)
    return make_system_error("bind");

  if (::connect(socket.get(), target.ai_addr, target.ai_addrlen) != 0 && errno != EINPROGRESS)
    return make_error("{}", std::generic_category().message(errno));
  DMAREADY_TRY(await_socket(socket, POLLOUT, BootClock::now() + kConnectTimeout, stop));
  socklen_t size = sizeof value;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &value, &size);
  if (value != 0) return make_error("{}", std::generic_category().message(value));
  return socket;
}

Result<> await_socket(const Descriptor& socket, short events, Uptime deadline, const std::stop_token& stop) {
  constexpr int kStopPollMilliseconds = 50;
  for (pollfd watched{socket.get(), events, 0}; !stop.stop_requested() && BootClock::now() < deadline;) {
    if (::poll(&watched, 1, kStopPollMilliseconds) > 0) return {};
  }
  return make_error("the connection timed out");
}

}  // namespace dmaready
