#include "daemon/workers/addresses.h"

#include <array>

#include "core/base/text.h"

namespace dmaready {

Result<AddressList> look_up(const std::string& host, std::uint16_t port, int flags, int family) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      ::getaddrinfo(host.empty() ? nullptr : host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (error != 0) return make_error("cannot find '{}': {}", sanitize_text(host), ::gai_strerror(error));
  return AddressList(found, ::freeaddrinfo);
}

NumericAddress get_numeric_address(const sockaddr* address, socklen_t length) {
  constexpr std::string_view kMappedIpv4 = "::ffff:";
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  std::string_view text = host.data();
  if (text.starts_with(kMappedIpv4)) text.remove_prefix(kMappedIpv4.size());
  return {std::string(text), parse_number<std::uint16_t>(port.data()).value_or(0)};
}

NumericAddress get_socket_address(int socket, decltype(&::getsockname) ask) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  return ask(socket, address, &length) == 0 ? get_numeric_address(address, length) : NumericAddress();
}

}  // namespace dmaready
