#include "daemon/transfers/fabric/sessions/udp_ping.h"

#include <linux/errqueue.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <map>

#include "daemon/transfers/fabric/sessions/sockets.h"
#include "daemon/workers/addresses.h"

namespace dmaready {
namespace {

constexpr Seconds kPingTimeout{1};
constexpr int kMaxRdmaMtu = 4096;
constexpr int kHeaderAllowance = 100;

// No socket, if it could not be sent.
Descriptor send_ping(const RailAddress& from, const std::string& target, std::uint16_t port) {
  const auto own = look_up(from.address, 0, AI_NUMERICHOST);
  const auto other = look_up(target, port, AI_NUMERICHOST);
  if (!own || !other) return {};
  Descriptor socket(::socket((*own)->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const std::string payload(std::clamp(from.mtu - kHeaderAllowance, 1, kMaxRdmaMtu), '\0');
  const auto [level, errors] = (*own)->ai_family == AF_INET ? std::pair<int, int>(SOL_IP, IP_RECVERR)
                                                            : std::pair<int, int>(SOL_IPV6, IPV6_RECVERR);
  const int on = 1;
  const bool sent = ::setsockopt(socket.get(), level, errors, &on, sizeof on) == 0 &&
                    ::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, from.interface.c_str(),
                                 from.interface.size()) == 0 &&
                    ::bind(socket.get(), (*own)->ai_addr, (*own)->ai_addrlen) == 0 &&
                    ::connect(socket.get(), (*other)->ai_addr, (*other)->ai_addrlen) == 0 &&
                    ::send(socket.get(), payload.data(), payload.size(), 0) >= 0;
  return sent ? std::move(socket) : Descriptor();
}

// Who sent the ICMP error, if one has come. A router's is no answer, but that of the target's firewall is.
std::string read_icmp_error_source(const Descriptor& socket) {
  alignas(cmsghdr) std::array<char, 256> control{};
  msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
  if (::recvmsg(socket.get(), &message, MSG_ERRQUEUE) < 0 || CMSG_FIRSTHDR(&message) == nullptr) return {};
  const auto* const error = reinterpret_cast<const sock_extended_err*>(CMSG_DATA(CMSG_FIRSTHDR(&message)));
  const std::string host = get_numeric_address(SO_EE_OFFENDER(error), sizeof(sockaddr_in6)).host;
  return host.substr(0, host.find('%'));
}

}  // namespace

std::set<std::string> ping_by_udp(const RailAddress& from, const std::vector<PingTarget>& targets,
                                  std::uint16_t port, const std::stop_token& stop) {
  // Without its interface, the packet might leave by another.
  if (from.interface.empty()) return {};
  std::map<std::string, Descriptor> sockets;
  for (const PingTarget& target : targets)
    sockets.emplace(target.address, send_ping(from, target.address, port));

  const Uptime deadline = BootClock::now() + kPingTimeout;
  for (const auto& [target, socket] : sockets) {
    if (socket && !await_socket(socket, POLLIN, deadline, stop)) break;
  }
  std::set<std::string> answered;
  for (const auto& [target, socket] : sockets) {
    if (socket && read_icmp_error_source(socket) == target) answered.insert(target);
  }
  return answered;
}

}  // namespace dmaready
