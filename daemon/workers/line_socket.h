#pragma once

#include <string>
#include <utility>

#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "daemon/workers/partner.h"

namespace dmaready {

// A partner on a plain stream socket.
class LineSocket final : public Partner {
 public:
  explicit LineSocket(Descriptor socket) : socket_(std::move(socket)) {}

  int get_descriptor() const override { return socket_.get(); }
  Result<> send(std::string_view line) override;
  Result<std::optional<std::string>> receive() override;

 private:
  Descriptor socket_;
  std::string unread_;
};

// Blocks for the next line.
Result<std::string> await_line(Partner& partner, Seconds timeout);

// These never block. Little is ever in flight, so a send that does not fit means that nobody reads.
Result<> send_at_once(int socket, std::string_view bytes);
// Appends up to `most` bytes, and returns whether there were any. The stream's end is an error.
Result<bool> receive_some(int socket, std::string& to, std::size_t most);

// False if the deadline came first.
bool await_readable(int descriptor, Uptime deadline);

}  // namespace dmaready
