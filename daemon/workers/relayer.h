#pragma once

#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "daemon/plan/outcome.h"
#include "daemon/workers/partner.h"

namespace dmaready {

// What two parents say to each other during one run between nodes: their workers' lines, signs of life, and
// a closing line each. A run is evidence only if both close with kStayed.
class Relayer {
 public:
  static constexpr std::string_view kRelay = "relay ";  // and the worker's text
  static constexpr std::string_view kAlive = "alive";
  static constexpr std::string_view kStayed = "stayed";
  static constexpr std::string_view kLeft = "left ";  // and why

  explicit Relayer(Partner& partner) : partner_(partner) {}

  // To poll; -1 once nothing more is expected.
  int get_descriptor() const { return closed_there_ ? -1 : partner_.get_descriptor(); }

  // False if the worker broke the rules of a Relay.
  bool send(const Relay& relay);
  // Never blocks. It also shows that this end is alive, so call it several times a second.
  std::optional<Relay> receive();

  bool has_partner_left() const { return departure_.has_value(); }
  // Whether it is the other worker's turn.
  bool is_waiting() const { return sent_ > received_; }

  // Closes at this end, for a reason that the round may not show.
  void send_abort(const Problem& why);

  // Exchanges the closing lines. Unless both ends stayed, all that is left of the round is this end's own
  // problems and any wrong data; with neither, it is put off.
  Round close(Round round, Seconds timeout, const std::stop_token& stop);

 private:
  void send_line(std::string_view line);
  std::optional<Relay> handle_line(std::string_view line);
  void record_departure(std::string_view how);
  std::optional<Problem> find_abort_reason(const Outcome& outcome) const;

  Partner& partner_;
  std::size_t sent_ = 0;
  std::size_t received_ = 0;
  Uptime said_at_;
  Uptime heard_at_ = BootClock::now();
  Seconds longest_silence_{};  // since the workers met
  bool closed_here_ = false;
  bool left_here_ = false;
  bool closed_there_ = false;
  std::optional<Deferral> departure_;
};

// `how` follows "the other end".
Deferral make_peer_left_deferral(std::string_view how);

}  // namespace dmaready
