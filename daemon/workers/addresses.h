#pragma once

#include <netdb.h>

#include <cstdint>
#include <memory>
#include <string>

#include "core/base/result.h"

namespace dmaready {

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

// A host's TCP addresses. Takes getaddrinfo()'s flags, and blocks for as long as the resolver does.
Result<AddressList> look_up(const std::string& host, std::uint16_t port, int flags, int family = AF_UNSPEC);

struct NumericAddress {
  std::string host;  // IPv4 as such, even on an IPv6 socket
  std::uint16_t port = 0;
};

NumericAddress get_numeric_address(const sockaddr* address, socklen_t length);

// One end of a socket, by getsockname() or getpeername(). Empty if there is none.
NumericAddress get_socket_address(int socket, decltype(&::getsockname) ask);

}  // namespace dmaready
