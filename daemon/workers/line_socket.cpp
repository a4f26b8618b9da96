#include "daemon/workers/line_socket.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace dmaready {

Result<> send_at_once(int socket, std::string_view bytes) {
  const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent == std::ssize(bytes)) return {};
  const int error = sent < 0 ? errno : EAGAIN;
  // After half a line nothing more can be understood.
  ::shutdown(socket, SHUT_WR);
  return make_system_error("sending", error);
}

Result<bool> receive_some(int socket, std::string& to, std::size_t maximum) {
  std::array<char, 16384> chunk;
  const ssize_t count = ::recv(socket, chunk.data(), std::min(maximum, chunk.size()), MSG_DONTWAIT);
  if (count == 0) return make_error("the connection was closed");
  if (count < 0 && errno != EAGAIN && errno != EINTR) return make_system_error("the connection");
  if (count > 0) to.append(chunk.data(), static_cast<std::size_t>(count));
  return count > 0;
}

bool await_readable(int descriptor, Uptime deadline) {
  for (Seconds left; (left = deadline - BootClock::now()) > Seconds::zero();) {
    pollfd readable{descriptor, POLLIN, 0};
    if (::poll(&readable, 1, static_cast<int>(std::ceil(std::min(left.count(), 60.0) * 1000))) > 0)
      return true;
  }
  return false;
}

Result<> LineSocket::send(std::string_view line) {
  return send_at_once(socket_.get(), std::string(line) + '\n');
}

Result<std::optional<std::string>> LineSocket::receive() {
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    if (unread_.size() > kMaxLineLength) return make_error("it sent a line of over {} bytes", kMaxLineLength);
    const auto more = receive_some(socket_.get(), unread_, kMaxLineLength + 1 - unread_.size());
    DMAREADY_TRY(more);
    if (!*more) return std::nullopt;
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

Result<std::string> await_line(Partner& partner, Seconds timeout) {
  const Uptime deadline = BootClock::now() + timeout;
  do {
    auto line = partner.receive();
    DMAREADY_TRY(line);
    if (*line) return std::move(**line);
  } while (await_readable(partner.get_descriptor(), deadline));
  return make_error("it sent nothing for {:g} s", timeout.count());
}

}  // namespace dmaready
