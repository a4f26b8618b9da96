#pragma once

#include <memory>
#include <optional>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "daemon/transfers/fabric/inquiry/round_evidence.h"
#include "daemon/transfers/fabric/inquiry/search.h"

namespace dmaready {

// Whom a rail asks for each session that it needs. It remembers the peers that served before.
class PeerFinder {
 public:
  explicit PeerFinder(std::uint64_t seed) : seed_(seed), random_(seed) {}

  void begin_round(std::shared_ptr<const PeerList> peers);
  void end_round() { round_ = {}; }
  bool in_round() const { return round_.peers != nullptr; }

  // Nothing once it has given up.
  std::optional<Ask> next(const Wanted& wanted, const RoundEvidence& evidence, Uptime now);
  PeerSample sample(Uptime now) const { return {*round_.peers, round_.place, now}; }
  // How long to pause before the next request.
  Seconds answered(const Ask& ask, const SessionResponse& response);
  // Gives what was wanted of the session, if this end asked for it.
  std::optional<Wanted> met(const Trial& trial, const std::string& leaf);
  // It is not asked again in this round, unless by name.
  void avoid(const PeerAddress& address) { round_.avoided.insert(address); }

  // `has_met` says that some peer did, to no avail.
  Deferral why_no_session(bool has_met) const;
  // Neighbours that ask each other in step would refuse each other for ever.
  Seconds random_pause();

 private:
  void start_search(const Wanted& wanted, const RoundEvidence& evidence, Uptime now);
  std::optional<Ask> introduction(const Wanted& wanted, const std::string& leaf);
  std::vector<PeerAddress> next_lap(const Wanted& wanted, const std::vector<Trial>& trials);

  std::uint64_t seed_;
  std::minstd_rand random_;
  std::uint64_t rounds_ = 0;
  std::vector<PeerAddress> partners_;  // that passed with this rail, the latest first
  std::vector<PeerAddress> allies_;    // that did so as allies, and so are no fair witnesses
  std::vector<PeerAddress> mates_;     // on its leaf
  std::set<PeerAddress> self_;

  // Of the round under way, or the one that is due.
  struct Progress {
    std::shared_ptr<const PeerList> peers;  // null until it begins
    std::set<PeerAddress> avoided;
    std::size_t place = 0;  // in the peers' ring
    std::size_t introductions = 0;
    std::size_t allies_tried = 0;
    std::vector<PeerAddress> stranded;  // other ports that reached no witness
    std::optional<Wanted> sought;
    std::optional<PeerSearch> search;
    std::optional<std::pair<PeerAddress, SessionResponse>> refusal;  // the most telling
  } round_;
};

}  // namespace dmaready
