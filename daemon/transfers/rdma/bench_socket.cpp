#include "daemon/transfers/rdma/bench_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <thread>

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "daemon/workers/addresses.h"
#include "daemon/workers/line_socket.h"

namespace dmaready {
namespace {

// From 6.28 on, perftest swaps a raw structure with any end that claims to be as new.
constexpr std::string_view kOwnVersion{"6.06 dmaready1\0\0", 16};
constexpr double kOldestPerftest = 5.70;
constexpr Seconds kGreetingTimeout{10};  // ib_write_bw sleeps for a second first
constexpr std::chrono::seconds kServerTimeout{10};
constexpr std::chrono::milliseconds kConnectRetry{50};

void set_option(const Descriptor& socket, int level, int name, const auto& value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

Result<BenchConnection> exchange_versions(Descriptor socket, std::string host, bool first) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Room for the greetings of many rails at once, since a send never waits.
  set_option(socket, SOL_SOCKET, SO_SNDBUF, 1 << 20);
  // perftest is silent while its traffic runs, so only these show that its machine has died.
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT})
    set_option(socket, IPPROTO_TCP, option, 4);
  if (first) DMAREADY_TRY(send_at_once(socket.get(), kOwnVersion));
  const Uptime deadline = BootClock::now() + kGreetingTimeout;
  std::string record;
  while (record.size() < kOwnVersion.size()) {
    if (!await_readable(socket.get(), deadline))
      return make_error("it sent nothing for {:g} s", kGreetingTimeout.count());
    DMAREADY_TRY(receive_some(socket.get(), record, kOwnVersion.size() - record.size()));
  }
  const auto program = decode_bench_version(record);
  DMAREADY_TRY(program);
  if (!first) DMAREADY_TRY(send_at_once(socket.get(), kOwnVersion));
  const auto port = get_socket_address(socket.get(), first ? ::getpeername : ::getsockname).port;
  return BenchConnection{std::move(socket), *program, std::move(host), port};
}

Result<Descriptor> connect_to_any(const addrinfo* address) {
  int error = 0;
  for (; address != nullptr; address = address->ai_next) {
    Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    set_option(socket, SOL_SOCKET, SO_SNDTIMEO, timeval{.tv_sec = kServerTimeout.count()});
    if (socket && ::connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0) return socket;
    if (error != ECONNREFUSED) error = errno == EINPROGRESS ? ETIMEDOUT : errno;
  }
  return make_system_error("connecting", error);
}

Result<Descriptor> listen_on(const addrinfo* addresses) {
  int error = EAFNOSUPPORT;
  // An IPv6 socket on every address takes IPv4 too.
  for (const int family : {AF_INET6, AF_INET}) {
    for (const addrinfo* address = addresses; address != nullptr; address = address->ai_next) {
      if (address->ai_family != family) continue;
      Descriptor socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
      set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
      set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
      if (socket && ::bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0 &&
          ::listen(socket.get(), 8) == 0)
        return socket;
      error = errno;
    }
  }
  return make_system_error("listening", error);
}

}  // namespace

Result<BenchProgram> decode_bench_version(std::string_view record) {
  const std::string_view text = record.substr(0, record.find('\0'));
  const std::size_t space = text.find(' ');
  const auto number = parse_number<double>(text.substr(0, space));
  if (!number)
    return make_error("it is neither dmaready nor perftest: it said '{}'",
                      sanitize_text(replace_invalid_utf8(text)));
  if (record == kOwnVersion) return BenchProgram::dmaready;
  if (text.contains(" dmaready")) return BenchProgram::other_dmaready;
  if (*number >= kOldestPerftest) return BenchProgram::perftest;
  return make_error("it is perftest {}, and the oldest that works is {:.2f}", *number, kOldestPerftest);
}

Result<BenchConnection> connect_to_bench(const std::string& host, std::uint16_t port) {
  const auto addresses = look_up(host, port, 0);
  DMAREADY_TRY(addresses);
  const Uptime deadline = BootClock::now() + kServerTimeout;
  auto socket = connect_to_any(addresses->get());
  const auto is_early = [&] {
    return !socket && socket.error().code == ECONNREFUSED && BootClock::now() < deadline;
  };
  if (is_early())
    spdlog::info("nothing listens on port {} of {} yet; trying for {} s", port, host, kServerTimeout.count());
  for (; is_early(); socket = connect_to_any(addresses->get())) std::this_thread::sleep_for(kConnectRetry);
  auto connection = std::move(socket).and_then(
      [&](Descriptor open) { return exchange_versions(std::move(open), host, true); });
  if (connection) return connection;
  return make_error("port {} of {}: {}", port, host, connection.error().message);
}

Result<BenchConnection> await_bench_client(const std::string& address, std::uint16_t port) {
  const auto listener = look_up(address, port, AI_PASSIVE).and_then([](const AddressList& found) {
    return listen_on(found.get());
  });
  if (!listener) return make_error("TCP port {}: {}", port, listener.error().message);
  spdlog::warn(
      "waiting for one client on TCP port {} of {}. Like perftest, this takes whoever connects first, with "
      "no authentication",
      get_socket_address(listener->get(), ::getsockname).port, address.empty() ? "every address" : address);
  while (true) {
    Descriptor socket(::accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (!socket) return make_system_error("accepting a client");
    const std::string host = get_socket_address(socket.get(), ::getpeername).host;
    auto connection = exchange_versions(std::move(socket), host, false);
    if (connection) return connection;
    spdlog::warn("dropped a connection from {}: {}", host, connection.error().message);
  }
}

}  // namespace dmaready
