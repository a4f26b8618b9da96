#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "daemon/plan/outcome.h"
#include "daemon/transfers/fabric/messages.h"

namespace dmaready {

enum class TrialResult {
  clean,
  degraded,  // it passed with a warning
  partial,   // only some queue pairs failed
  failed,
  corrupt,
  own_fault,  // this end could not do its part
};

// What a peer has shown of itself since it failed with us.
enum class Testimony {
  awaited,
  none,
  mixed,  // it passes with some, and is in trouble too
  sound,  // it has passed with another since
};

// One session, as one end saw it.
struct Trial {
  PeerAddress address;
  RailEndpoint peer;
  SessionCriteria wish;
  bool asked = false;  // by this end
  std::vector<int> other_ranks;
  Measured measured;  // with the floors applied
  Uptime ended;
  Testimony testimony = Testimony::awaited;
  Uptime polled;
  bool peer_lowered_mtu = false;

  TrialResult result() const;
  bool has(auto test) const { return std::ranges::any_of(measured.observations, test); }
  bool shows(Reason reason) const;
  bool fails_only_with_gpu() const;  // so the rungs before that one passed
  bool passed() const { return result() <= TrialResult::degraded; }
  bool failed() const { return result() == TrialResult::partial || result() == TrialResult::failed; }
  // Whether or not that daemon has restarted in between.
  bool has_peer_of(const Trial& other) const;
  Accuser as_accuser() const { return {peer.node, address.host, address.port}; }
  // With another of the peer's rails than the one that matches this.
  bool is_on_other_rail() const { return asked && wish.rank; }
  // The worst of its observations' problems.
  std::optional<Problem> problem() const;
};

using Trials = std::vector<const Trial*>;

Trials all_of(const std::vector<Trial>& trials);
Trials those(const Trials& trials, auto test) {
  Trials kept;
  std::ranges::copy_if(trials, std::back_inserter(kept),
                       [&](const Trial* one) { return std::invoke(test, *one); });
  return kept;
}
Trials with_result(const Trials& trials, TrialResult result);
Trials with_testimony(const Trials& trials, Testimony testimony);
// The last with each peer.
Trials latest_of(const Trials& trials);

bool concerns_fabric(const Observation& seen);
// See is_nic_error.
bool is_own_error(const Observation& seen);
bool is_with_gpu(const Observation& seen);

}  // namespace dmaready
