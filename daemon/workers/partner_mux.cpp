#include "daemon/workers/partner_mux.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <format>
#include <memory>
#include <thread>
#include <tuple>
#include <vector>

#include "core/base/text.h"
#include "daemon/workers/line_socket.h"

namespace dmaready {
namespace {

// An empty line is a sign of life, for the time when no run is under way.
constexpr int kMuxKeepaliveMilliseconds = 1000;
constexpr Seconds kMuxSilence{15};

// Each is dropped when its run has ended.
using Branches = std::vector<std::unique_ptr<LineSocket>>;

void forward_outbound(Branches& branches, Partner& shared) {
  for (std::size_t run = 0; run < branches.size(); ++run) {
    while (branches[run]) {
      const auto line = branches[run]->receive();
      if (!line) branches[run].reset();
      if (!line || !*line) break;
      // If the connection has ended, reading tells.
      if (!shared.send(std::format("{} {}", run, **line))) break;
    }
  }
}

// Returns whether a line came.
Result<bool> forward_inbound(Partner& shared, Branches& branches) {
  const auto line = shared.receive();
  DMAREADY_TRY(line);
  if (!*line || (*line)->empty()) return line->has_value();
  const std::string_view text = **line;
  const std::size_t space = text.find(' ');
  const auto run = parse_number<std::size_t>(text.substr(0, space));
  if (!run || *run >= branches.size() || space == std::string_view::npos)
    return make_error("received a line with no valid run index");
  // A run that cannot be reached is ending, and its closing line must still go out.
  if (branches[*run]) std::ignore = branches[*run]->send(text.substr(space + 1));
  return true;
}

void pump(Partner& shared, Branches& branches) {
  Uptime heard_at = BootClock::now();
  Uptime pulsed_at = heard_at;
  while (true) {
    forward_outbound(branches, shared);
    std::vector<pollfd> readable = {{shared.get_descriptor(), POLLIN, 0}};
    for (const auto& branch : branches) {
      if (branch) readable.push_back({branch->get_descriptor(), POLLIN, 0});
    }
    if (readable.size() == 1) return;

    const Uptime now = BootClock::now();
    const auto heard = forward_inbound(shared, branches);
    if (heard.value_or(false)) heard_at = now;
    if (!heard || now - heard_at > kMuxSilence) return;
    if (now - pulsed_at >= std::chrono::milliseconds(kMuxKeepaliveMilliseconds) && shared.send(""))
      pulsed_at = now;
    if (!*heard) ::poll(readable.data(), readable.size(), kMuxKeepaliveMilliseconds);
  }
}

}  // namespace

Result<> multiplex_partner(Partner& shared, std::size_t runs,
                           const std::function<void(std::size_t, Partner&)>& run) {
  // Closing the branches ends the runs, so they must go before the threads are joined.
  std::vector<std::jthread> threads;
  Branches branches;
  std::vector<Descriptor> far_ends;
  for (std::size_t index = 0; index < runs; ++index) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return make_system_error("socketpair");
    branches.push_back(std::make_unique<LineSocket>(Descriptor(ends[0])));
    far_ends.emplace_back(ends[1]);
  }
  threads.reserve(runs);
  for (std::size_t index = 0; index < runs; ++index) {
    threads.emplace_back([&run, index, socket = std::move(far_ends[index])]() mutable {
      LineSocket partner(std::move(socket));
      run(index, partner);
    });
  }
  pump(shared, branches);
  return {};
}

}  // namespace dmaready
