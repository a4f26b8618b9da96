#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/http/client.h"

namespace dmaready {

// HOST, HOST:PORT, [IPV6]:PORT, a bare IPv6 address, or one of those as an http:// URL.
Result<TcpServer> parse_daemon_address(std::string_view text);

// The words of a list of hosts, which is a file, a pipe, or standard input for "-". Comments and the
// "slots=8" of an MPI host file are left out.
Result<std::vector<std::string>> read_host_list(const std::string& path);

}  // namespace dmaready
