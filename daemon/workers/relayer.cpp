#include "daemon/workers/relayer.h"

#include <poll.h>

#include <algorithm>
#include <format>

#include "core/base/text.h"
#include "daemon/workers/worker.h"

namespace dmaready {
namespace {

constexpr Seconds kKeepaliveInterval{0.25};
// A parent is silent while it asks the kubelet, and while it waits for a killed worker to go.
constexpr Seconds kDeadPeerTimeout{10};
// A machine that stood still for this long may be why traffic under load timed out. The probes before it
// count their time in turns, so they need no such excuse.
constexpr Seconds kSuspectSilence{4};
constexpr std::size_t kMaxRelays = 8192;
constexpr std::size_t kMaxAbortReasonLength = 400;
constexpr int kClosingPollMilliseconds = 20;

bool can_be_relayed(std::string_view text) {
  return text.size() <= Relay::kMaxValue &&
         std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

// What a worker says of its own node has no flows.
bool is_of_fabric(const Observation& observation) { return !observation.flows.empty(); }

std::string parse_abort_reason(std::string_view text) {
  return sanitize_text(replace_invalid_utf8(text.substr(0, kMaxAbortReasonLength)));
}

}  // namespace

Deferral make_peer_left_deferral(std::string_view how) {
  return {{Status::skipped, Reason::peer_left, std::format("the other end {}", how)}};
}

void Relayer::send_line(std::string_view line) {
  if (closed_here_) return;
  said_at_ = BootClock::now();
  // If the connection has ended, reading tells; and its last line may say why.
  if (!partner_.send(line)) closed_here_ = left_here_ = true;
}

bool Relayer::send(const Relay& relay) {
  if (++sent_ > kMaxRelays || !can_be_relayed(relay.text)) return false;
  send_line(std::string(kRelay) + relay.text);
  return true;
}

void Relayer::record_departure(std::string_view how) {
  closed_there_ = true;
  departure_ = make_peer_left_deferral(how);
}

std::optional<Relay> Relayer::handle_line(std::string_view line) {
  // Each worker waits for the other's line before it sends its next.
  if (line.starts_with(kRelay) && received_ <= sent_ && can_be_relayed(line.substr(kRelay.size()))) {
    ++received_;
    return Relay{std::string(line.substr(kRelay.size()))};
  }
  if (line == kStayed && !is_waiting()) {
    closed_there_ = true;
  } else if (line.starts_with(kLeft)) {
    record_departure("left: " + parse_abort_reason(line.substr(kLeft.size())));
  } else if (line != kAlive) {
    record_departure(std::format("sent '{}' out of sequence", parse_abort_reason(line.substr(0, 40))));
  }
  return std::nullopt;
}

std::optional<Relay> Relayer::receive() {
  const Uptime now = BootClock::now();
  if (now - said_at_ >= kKeepaliveInterval) send_line(kAlive);
  if (closed_there_ && !departure_ && is_waiting()) record_departure("finished early");
  // A flood of signs of life must not keep this thread from making way for a job.
  while (!closed_there_ && BootClock::now() - now < kKeepaliveInterval) {
    const auto line = partner_.receive();
    if (!line) {
      record_departure("is gone: " + line.error().message);
    } else if (*line) {
      if (received_ > 0) longest_silence_ = std::max(longest_silence_, now - heard_at_);
      heard_at_ = now;
      if (auto relay = handle_line(**line)) return relay;
    } else {
      if (now - heard_at_ < kDeadPeerTimeout) break;
      record_departure(std::format("has been silent for {:g} s", kDeadPeerTimeout.count()));
    }
  }
  return std::nullopt;
}

void Relayer::send_abort(const Problem& why) {
  // The message of a test that was put off may name a tenant's job, and the other end shows what it hears.
  const bool is_private = why.status == Status::skipped && why.reason != Reason::peer_left;
  send_line(std::string(kLeft) +
            parse_abort_reason(is_private ? std::string(get_name(why.reason))
                                          : std::format("{}: {}", get_name(why.reason), why.message)));
  closed_here_ = left_here_ = true;
}

std::optional<Problem> Relayer::find_abort_reason(const Outcome& outcome) const {
  if (const auto* deferral = std::get_if<Deferral>(&outcome)) return deferral->why;
  const Observations& observations = std::get<Measured>(outcome).observations;
  for (const Observation& one : observations) {
    if (!is_of_fabric(one) && one.problem) return one.problem;
  }
  if (departure_) return departure_->why;
  const auto timed_out = [](const Observation& one) {
    return has_failed(one) && one.get_reason() == Reason::packet_loss;
  };
  if (longest_silence_ < kSuspectSilence || std::ranges::none_of(observations, timed_out))
    return std::nullopt;
  return make_peer_left_deferral(
             std::format("was unresponsive for {:.1f} s, which may be why the traffic failed",
                         longest_silence_.count()))
      .why;
}

Round Relayer::close(Round round, Seconds timeout, const std::stop_token& stop) {
  const auto excuse = find_abort_reason(round.outcome);
  if (excuse) send_abort(*excuse);
  send_line(kStayed);
  closed_here_ = true;

  const Uptime deadline = BootClock::now() + timeout;
  while (true) {
    while (receive()) continue;
    if (closed_there_ || stop.stop_requested() || BootClock::now() >= deadline) break;
    pollfd readable{get_descriptor(), POLLIN, 0};
    ::poll(&readable, 1, kClosingPollMilliseconds);
  }
  if (closed_there_ && !departure_ && !left_here_) return round;

  round.unconfirmed.reset();
  auto* const measured = std::get_if<Measured>(&round.outcome);
  if (measured == nullptr) return round;
  std::erase_if(measured->observations, [](const Observation& observation) {
    return is_of_fabric(observation) && !shows_data_mismatch(observation);
  });
  if (measured->observations.empty())
    round.outcome =
        excuse ? Deferral{*excuse} : departure_.value_or(make_peer_left_deferral("did not close the run"));
  return round;
}

}  // namespace dmaready
