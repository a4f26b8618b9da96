#include "daemon/transfers/fabric/inquiry/blame.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "daemon/transfers/fabric/inquiry/conclusion.h"
#include "daemon/transfers/fabric/inquiry/doubts.h"
#include "daemon/transfers/fabric/inquiry/gpu_fault.h"
#include "daemon/transfers/fabric/inquiry/wrong_data.h"

namespace dmaready {
namespace {

// After this many failures, one more witness is unlikely to tell anything.
constexpr std::size_t kMaxFailingPeers = 8;

double slowest_rate(const Trial* trial) {
  double slowest = HUGE_VAL;
  for (const Observation& seen : trial->measured.observations)
    slowest = std::min(slowest, seen.get_rate().value_or(slowest));
  return slowest;
}

const Trial& best_of(const Trials& passes) {
  return **std::ranges::max_element(passes, {}, [](const Trial* one) {
    return std::pair(one->result() == TrialResult::clean, slowest_rate(one));
  });
}

class Judge {
 public:
  explicit Judge(const RoundEvidence& evidence) : evidence_(evidence), all_(all_of(evidence.trials)) {
    own_rail_ = those(all_, [](const Trial& one) { return !one.is_on_other_rail(); });
    // A pass from before the trouble says nothing about it. A standing fault is older than any.
    const auto first = std::ranges::find_if(own_rail_, &Trial::failed);
    const Trials since(first == own_rail_.end() || evidence.past.fault ? own_rail_.begin() : first,
                       own_rail_.end());
    passes_ = latest_of(those(since, &Trial::passed));
    failures_ = those(latest_of(those(since, [](const Trial& one) { return one.passed() || one.failed(); })),
                      &Trial::failed);
    if (first != own_rail_.end()) first_ = *first;
    witnesses_ = those(failures_, [this](const Trial& one) { return !is_first_partner(one); });
  }

  Decision decide() const {
    if (auto decision = decide_on_wrong_data(evidence_))
      return with_standing_fault(std::move(*decision), evidence_.past);
    if (auto decision = decide_on_overdue_loopback(evidence_)) return std::move(*decision);
    return after_loopback(on_trials(), evidence_);
  }

 private:
  Decision on_trials() const {
    if (auto decision = on_own_fault()) return std::move(*decision);
    if (failures_.empty() && !evidence_.past.fault) return on_passes();
    const Trials with_first =
        those(own_rail_, [this](const Trial& one) { return is_first_partner(one) && one.failed(); });
    if (with_first.size() == 1 && witnesses_.empty() && passes_.empty() && may_seek(Need::repeat))
      return {Wanted{Need::repeat, {with_first.front()->address}}, true};
    return on_witnesses();
  }

  bool may_seek(Need need) const { return evidence_.may_seek(need); }
  bool carries_nothing() const {
    return passes_.empty() && with_result(failures_, TrialResult::partial).empty();
  }
  bool is_fabric_blamed() const {
    return evidence_.past.fault && evidence_.past.fault->blame == Blame::fabric;
  }
  bool has_room() const { return witnesses_.size() < kMaxFailingPeers; }
  bool is_near(const Trial& trial) const {
    return !evidence_.leaf.empty() && trial.peer.leaf == evidence_.leaf;
  }
  // It was picked out by failing, so it is no fair witness.
  bool is_first_partner(const Trial& trial) const {
    return first_ != nullptr && !evidence_.past.fault && trial.has_peer_of(*first_);
  }
  bool awaits(const Trials& trials) const {
    return may_seek(Need::testimony) && !with_testimony(trials, Testimony::awaited).empty();
  }
  Trials far_passes() const {
    return those(passes_, [this](const Trial& one) { return !is_near(one); });
  }

  // Peers that all share another leaf may be cut off themselves, and pass only with each other. That excuses
  // this port, unless it passes only within its own leaf too, or pings can tell.
  bool may_be_cut_off(const Trials& peers) const {
    if (peers.empty() || evidence_.leaf.empty() || (!passes_.empty() && far_passes().empty())) return false;
    if (evidence_.sample && evidence_.sample->pinged > 0) return false;
    // A first partner on this leaf is no witness, but it does show that the leaf is not what divides them.
    const auto near = [this](const Trial& one) { return is_near(one); };
    if (!those(with_testimony(failures_, Testimony::sound), near).empty()) return false;
    const std::string& leaf = peers.front()->peer.leaf;
    return !leaf.empty() && leaf != evidence_.leaf &&
           std::ranges::all_of(peers, [&leaf](const Trial* one) { return one->peer.leaf == leaf; });
  }
  bool suffice(const Trials& witnesses, std::size_t needed) const {
    return witnesses.size() >= needed && !may_be_cut_off(witnesses);
  }

  // It is repeated once, like any test's. A peer can cause one, so the repeat is with another if one is free.
  std::optional<Decision> on_own_fault() const {
    const Trials faults = with_result(all_, TrialResult::own_fault);
    if (faults.empty() || all_.back() != faults.back()) return std::nullopt;
    if (faults.back()->has(has_failed) && latest_of(faults).size() == 1) {
      const auto is_later_pass = [&](const Trial* one) {
        return one > faults.front() && !one->has_peer_of(*faults.front());
      };
      if (std::ranges::any_of(passes_, is_later_pass)) return std::nullopt;
      if (may_seek(Need::second_partner)) return Decision{Wanted{Need::second_partner}, true};
      if (faults.size() == 1 && may_seek(Need::partner)) return Decision{Wanted{Need::partner}, true};
    }
    // Where no peer passes either, the test itself may not suit the fleet's NICs.
    const Trials errors = those(faults, [](const Trial& one) {
      return one.has(is_own_error) && one.peer.news.health >= RailHealth::degraded;
    });
    if (errors.size() < 2) return unblamed(*faults.back(), evidence_.past);
    return Decision{blamed(*errors.back(), Blame::node,
                           std::format("this NIC fails again and again, though {} lately passed",
                                       names_of_peers(latest_of(errors)))),
                    true};
  }

  Decision on_passes() const {
    if (passes_.empty())
      return may_seek(Need::partner) ? Decision{Wanted{Need::partner}} : Decision{NoEvidence{}};
    const Trial& best = best_of(passes_);
    const Trials faults = with_result(all_, TrialResult::own_fault);
    const Trial* unconfirmed = first_ != nullptr || faults.empty() ? first_ : faults.front();
    Round round{best.measured, std::nullopt, true};
    if (best.result() == TrialResult::degraded) {
      const Trials sound =
          those(passes_, [](const Trial& one) { return one.peer.news.health == RailHealth::passed; });
      if (passes_.size() == 1 && may_seek(Need::second_partner)) return {Wanted{Need::second_partner}};
      round = sound.size() > 1
                  ? blamed(best, Blame::node, names_of_peers(sound) + " show the same only with this port")
                  : blamed(best, Blame::undetermined, "no witness showed which end is the cause");
    }
    if (unconfirmed != nullptr) round.unconfirmed = unconfirmed->problem();
    return {std::move(round)};
  }

  // One is enough only if it surely crossed the spine, and luck in the choice of paths cannot explain it.
  bool is_cleared() const {
    // An ally was picked for being on this side, so it is no fair witness.
    const Trials far =
        those(far_passes(), [](const Trial& one) { return one.wish.purpose != Purpose::ally; });
    const bool by_luck = !with_result(failures_, TrialResult::partial).empty() || is_fabric_blamed();
    return far.size() > 1 ||
           (far.size() == 1 && !by_luck && !evidence_.leaf.empty() && !far[0]->peer.leaf.empty());
  }

  Decision on_witnesses() const {
    const Trials sound = with_testimony(witnesses_, Testimony::sound);
    // A port that has carried something is not dead, and two failures may then be the witnesses' own bad
    // luck.
    const std::size_t needed = carries_nothing() ? 2 : 3;
    if (suffice(sound, needed)) return on_guilt(sound);
    if (is_cleared()) return on_innocence();
    // Its peers may all be behind the same fault, and would never testify.
    if (const Trials partial = with_result(failures_, TrialResult::partial);
        is_fabric_blamed() && partial.size() > 1 + far_passes().size())
      return unplaced(*partial.back(), evidence_.past);

    const auto near = [this](const Trial& one) { return is_near(one); };
    const bool has_near = !those(passes_, near).empty() || !those(witnesses_, near).empty();
    if (!evidence_.leaf.empty() && !has_near && has_room() && may_seek(Need::near_witness))
      return {Wanted{Need::near_witness}, true};
    const auto is_promising = [](const Trial& one) {
      return one.testimony == Testimony::sound ||
             (one.testimony == Testimony::awaited && one.peer.news.health >= RailHealth::untested);
    };
    const Trials promising = those(witnesses_, is_promising);
    const bool may_seek_more = has_room() && may_seek(Need::far_witness);
    if ((may_seek_more ? promising : failures_).size() >= needed && carries_nothing() &&
        evidence_.wants_sample())
      return {Wanted{Need::sample}, true};
    if (!suffice(promising, needed) && may_seek_more) return {Wanted{Need::far_witness}, true};
    // Against a pass, one failing peer proves nothing, whatever it says. It may be waiting to hear that.
    if ((passes_.empty() || failures_.size() > 1) && awaits(failures_))
      return {Wanted{Need::testimony}, true};
    return on_scant_witnesses();
  }

  // `sound` are peers that fail with this port, and pass with others.
  Decision on_guilt(const Trials& sound) const {
    if (auto decision = carries_nothing() ? doubt_of_witnesses(evidence_, sound, has_room()) : std::nullopt)
      return std::move(*decision);
    if (auto decision = on_unconfirmed(sound)) return std::move(*decision);
    const Trial& last = *sound.back();
    const auto grounds = std::format("{} fail with this port and pass with others", names_of_peers(sound));
    if (!passes_.empty())
      return blame_fabric(last, std::format("{}, while it passes with {}", grounds, names_of_peers(passes_)));
    if (const Trials partial = with_result(sound, TrialResult::partial); !partial.empty())
      return blame_fabric(*partial.back(), grounds);
    if (auto decision = doubt_of_rail_match(evidence_, sound)) return std::move(*decision);
    const bool shares_leaf = std::ranges::any_of(sound, [this](const Trial* one) { return is_near(*one); });
    return {blamed(last, Blame::node,
                   std::format("{}, so the fault is in this port{}", grounds,
                               shares_leaf ? "" : " or its switch")),
            true};
  }

  // Witnesses that fail during an outage pass with others once it is over, and so would this port.
  std::optional<Decision> on_unconfirmed(const Trials& sound) const {
    if (evidence_.confirmations >= confirmations_needed(evidence_, sound) || evidence_.past.is_condemned() ||
        !with_result(sound, TrialResult::partial).empty())
      return std::nullopt;
    if (!may_seek(Need::confirmation)) return unplaced(*sound.back(), evidence_.past);
    Wanted wanted{Need::confirmation};
    for (const Trial* witness : sound) wanted.peers.push_back(witness->address);
    return Decision{std::move(wanted), true};
  }

  static Decision blame_fabric(const Trial& trial, const std::string& grounds) {
    return {blamed(trial, Blame::fabric, grounds + ", so the fault is in the switches"), true};
  }

  // The port works. If the partner's does too, the fault lies between them.
  Decision on_innocence() const {
    const Trials partner =
        those(failures_, [this](const Trial& one) { return is_first_partner(one) && &one != first_; });
    if (awaits(partner)) return {Wanted{Need::testimony}};
    const Trial& best = best_of(passes_);
    auto problem =
        with_testimony(partner, Testimony::sound).empty() ? std::nullopt : partner.front()->problem();
    if (!problem) return {Round{best.measured, std::nullopt, true}};
    problem->message = std::format(
        "with {}: {}; this port and that one each pass with others, so the fault is on the path between them",
        partner.front()->peer.node, problem->message);
    return {passed_except(best, *partner.front(), std::move(*problem))};
  }

  // No more can be learnt.
  Decision on_scant_witnesses() const {
    // With no other to be had, the first partner will do as a witness.
    if (const Trials sound =
            with_testimony(may_seek(Need::far_witness) ? witnesses_ : failures_, Testimony::sound);
        suffice(sound, 2))
      return on_guilt(sound);
    const Trials working =
        those(failures_, [](const Trial& one) { return one.testimony >= Testimony::mixed; });
    // And one of the two may itself have met another bad port.
    if (passes_.empty() && !may_seek(Need::far_witness) && suffice(working, 2) &&
        !with_testimony(failures_, Testimony::sound).empty())
      return on_guilt(working);
    if (!passes_.empty()) {
      if (suffice(working, 2)) return on_guilt(working);
      // Its own leaf says nothing about the way out of it.
      if (!is_fabric_blamed() || !far_passes().empty()) return on_innocence();
    }
    if (failures_.empty()) return {NoEvidence{}, true};
    const Trial& last = *failures_.back();
    if (evidence_.past.fault) return unplaced(last, evidence_.past);
    if (failures_.size() == 1 && &last == first_) return {NoEvidence{last.problem()}, true};
    if (const Trials partial = with_result(failures_, TrialResult::partial); !partial.empty())
      return blame_fabric(*partial.back(), "the other queue pairs of both ports work");
    return unplaced(last, evidence_.past);
  }

  const RoundEvidence& evidence_;
  Trials all_;
  Trials own_rail_;               // all but those with a peer's other rails
  const Trial* first_ = nullptr;  // failure
  Trials passes_;                 // since then, one for each peer
  Trials failures_;               // one for each peer whose last trial failed
  Trials witnesses_;              // those of them that are not with the first partner
};

}  // namespace

Decision decide(const RoundEvidence& evidence) { return Judge(evidence).decide(); }

}  // namespace dmaready
