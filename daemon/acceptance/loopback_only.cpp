#include "daemon/acceptance/loopback_only.h"

#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <format>
#include <fstream>

#include <net/if.h>

#include "core/base/descriptor.h"

namespace dmaready {

Result<> enter_private_network() {
  if (::unshare(CLONE_NEWNET) != 0) return make_system_error("unshare");
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ);
  request.ifr_flags = IFF_UP;
  if (::ioctl(socket.get(), SIOCSIFFLAGS, &request) != 0) return make_system_error("bringing lo up");
  return {};
}

Result<int> find_free_loopback_port() {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, length) != 0 || ::getsockname(socket.get(), generic, &length) != 0) {
    return make_system_error("finding a free port on 127.0.0.1");
  }
  return ntohs(address.sin_port);
}

bool is_listening(int pid, int port) {
  const std::string listener = std::format(":{:04X} 00000000:0000 0A ", port);
  std::ifstream table(std::format("/proc/{}/net/tcp", pid));
  for (std::string line; std::getline(table, line);) {
    if (line.contains(listener)) return true;
  }
  return false;
}

}  // namespace dmaready
