#include "daemon/transfers/fabric/inquiry/peer_finder.h"

#include <algorithm>
#include <format>

namespace dmaready {
namespace {

constexpr Seconds kMaxSearch{45};
constexpr Seconds kMaxNearSearch{15};  // a leaf in trouble is never free
constexpr Seconds kMaxPause{0.2};
constexpr std::size_t kUsualLaps = 3;
constexpr std::size_t kKeepersOfGroup = 2;
constexpr std::size_t kPartnersRemembered = 4;
constexpr std::size_t kMaxAllies = 3;

bool joins_stranded(const Wanted& wanted) {
  return wanted.need == Need::listing || wanted.need == Need::ally;
}

}  // namespace

Seconds PeerFinder::random_pause() { return kMaxPause * std::uniform_real_distribution(0.0, 1.0)(random_); }

void PeerFinder::begin_round(std::shared_ptr<const PeerList> peers) {
  round_.peers = std::move(peers);
  round_.place = compute_stable_hash(std::format("{} {}", seed_, ++rounds_)) >> 1;
  round_.introductions = kKeepersOfGroup;
}

std::optional<Ask> PeerFinder::next(const Wanted& wanted, const RoundEvidence& evidence, Uptime now) {
  if (!round_.sought || round_.sought->need != wanted.need || round_.sought->rank != wanted.rank)
    start_search(wanted, evidence, now);
  if (auto ask = introduction(wanted, evidence.leaf)) return ask;
  return round_.search.value().next([&] { return next_lap(wanted, evidence.trials); }, now);
}

void PeerFinder::start_search(const Wanted& wanted, const RoundEvidence& evidence, Uptime now) {
  SessionCriteria wish{Purpose::witness, RailHealth::degraded, Reach::any, wanted.rank};
  if (wanted.need == Need::partner) wish = {Purpose::routine, RailHealth::untested};
  if (wanted.need == Need::named_peer) wish = {Purpose::routine, RailHealth::blamed};
  if (wanted.need == Need::second_partner) wish.least = RailHealth::passed;
  if (wanted.need == Need::repeat) wish.least = RailHealth::blamed;
  if (wanted.need == Need::ally) wish = {Purpose::ally, RailHealth::blamed};
  if (wanted.need == Need::near_witness) wish.reach = Reach::near;
  // More may have come to the group since.
  if (wanted.need == Need::near_witness || joins_stranded(wanted)) round_.introductions = kKeepersOfGroup;
  // Once the leaf has been heard, one more of it can tell only whether the port is dead.
  const bool has_passed = std::ranges::any_of(evidence.trials, &Trial::passed);
  if (wanted.need == Need::far_witness && has_passed && !evidence.leaf.empty()) wish.reach = Reach::far;
  // Two rails that were both blamed must be able to clear each other.
  const RailHealth at_worst = evidence.past.fault ? RailHealth::blamed : RailHealth::troubled;
  // A port that may be dead is worth a walk round a busy fleet. Other work must not grow with the fleet.
  const bool is_urgent = wanted.need == Need::partner ? !round_.avoided.empty()
                                                      : wanted.need == Need::far_witness && !has_passed &&
                                                            !evidence.past.is_condemned();
  const std::size_t laps = kUsualLaps + (is_urgent ? round_.peers->size() / PeerSearch::kLap : 0);
  round_.sought = wanted;
  round_.search.emplace(wish, at_worst, laps,
                        now + (wanted.need == Need::near_witness ? kMaxNearSearch : kMaxSearch));
}

std::optional<Ask> PeerFinder::introduction(const Wanted& wanted, const std::string& leaf) {
  const bool stranded = joins_stranded(wanted);
  if ((!stranded && leaf.empty()) || round_.peers->size() <= PeerSearch::kLap || round_.introductions == 0)
    return std::nullopt;
  const std::size_t keepers = round_.peers->find_index(stranded ? "" : leaf);
  return Ask{round_.peers->at(keepers + --round_.introductions),
             {stranded ? Purpose::stranded : Purpose::introduce}};
}

std::vector<PeerAddress> PeerFinder::next_lap(const Wanted& wanted, const std::vector<Trial>& trials) {
  std::vector<PeerAddress> lap;
  if (wanted.need == Need::listing) return lap;
  if (wanted.need != Need::ally && !wanted.peers.empty()) {
    std::ranges::copy_if(wanted.peers, std::back_inserter(lap),
                         [this](const PeerAddress& address) { return !self_.contains(address); });
    return lap;
  }

  const bool may_repeat = wanted.need == Need::partner || wanted.need == Need::other_rail;
  const auto add = [&](const PeerAddress& address) {
    const bool tried = std::ranges::any_of(trials, [&](const Trial& one) {
      return one.address == address && (!may_repeat || one.result() == TrialResult::corrupt);
    });
    if (!tried && !self_.contains(address) && !round_.avoided.contains(address) &&
        !std::ranges::contains(lap, address))
      lap.push_back(address);
  };
  const std::size_t size = round_.peers->size();
  if (wanted.need == Need::ally) {
    if (round_.allies_tried == kMaxAllies) return lap;
    std::ranges::for_each(allies_, add);
    std::ranges::for_each(wanted.peers.empty() ? round_.stranded : wanted.peers, add);
    if (!wanted.peers.empty() || size > PeerSearch::kLap) return lap;
  }
  if (wanted.need == Need::near_witness) {
    std::ranges::shuffle(mates_, random_);
    std::ranges::for_each(mates_, add);
    if (size > PeerSearch::kLap) return lap;
  }
  // A peer that has passed with this very port is surely on its fabric.
  if (wanted.need == Need::far_witness) std::ranges::for_each(partners_, add);
  for (std::size_t count = 0; count < std::min(size, PeerSearch::kLap); ++count)
    add(round_.peers->at(round_.place++));
  return lap;
}

Seconds PeerFinder::answered(const Ask& ask, const SessionResponse& response) {
  if (response.refusal == Refusal::self) self_.insert(ask.to);
  auto& group = ask.wish.purpose == Purpose::stranded ? round_.stranded : mates_;
  std::for_each(response.mates.rbegin(), response.mates.rend(), [&](const PeerAddress& mate) {
    if (round_.peers->contains(mate)) record_most_recent(group, mate, LeafDirectory::kMaxLeafPeers);
  });
  if (!response.refusal || !ask.wish.is_session() || !round_.search) return {};

  if (!round_.refusal || round_.refusal->second.refusal <= response.refusal)
    round_.refusal = {ask.to, response};
  if (round_.search->refused(*response.refusal)) return kMaxPause + random_pause();
  return response.refusal == Refusal::occupied ? random_pause() : Seconds();
}

std::optional<Wanted> PeerFinder::met(const Trial& trial, const std::string& leaf) {
  const bool as_ally = trial.wish.purpose == Purpose::ally;
  if (!leaf.empty() && trial.peer.leaf == leaf)
    record_most_recent(mates_, trial.address, LeafDirectory::kMaxLeafPeers);
  if (trial.passed() && !trial.is_on_other_rail())
    record_most_recent(as_ally ? allies_ : partners_, trial.address, kPartnersRemembered);
  if (!trial.asked) return std::nullopt;
  if (as_ally) ++round_.allies_tried;
  return std::exchange(round_.sought, std::nullopt);
}

Deferral PeerFinder::why_no_session(bool has_met) const {
  const auto skipped = [](Reason reason, std::string seen) {
    return Deferral{{Status::skipped, reason, std::move(seen)}};
  };
  const auto* response = round_.refusal ? &round_.refusal->second : nullptr;
  if (response == nullptr || response->refusal == Refusal::self) {
    if (round_.avoided.empty() && !has_met)
      return skipped(Reason::peer_unreachable, "no other node is among the peers");
    return skipped(Reason::no_idle_peer, "no peer with a working rail was free");
  }
  const Refusal why = response->refusal.value_or(Refusal::occupied);
  const Reason reason = why == Refusal::unreachable ? Reason::peer_unreachable
                        : why == Refusal::rejected  ? Reason::peer_refused
                        : why == Refusal::no_rail   ? Reason::no_shared_rail
                                                    : Reason::no_idle_peer;
  return skipped(
      reason, std::format("no peer would meet; {}: {}", round_.refusal->first.to_string(), response->detail));
}

}  // namespace dmaready
