#include "daemon/transfers/fabric/inquiry/inquiry.h"

#include <algorithm>
#include <format>

#include "daemon/transfers/fabric/inquiry/wrong_data.h"

namespace dmaready {
namespace {

constexpr Seconds kMaxTestimony{45};
constexpr Seconds kPollInterval{0.5};
// The end that asked for a session asks for its repeat too; the other waits this long for that.
constexpr Seconds kRepeatGrace{3};
constexpr Seconds kTrialLife{60};
// Under a fault of the whole fabric each witness calls more witnesses, and the fleet would never fall quiet.
constexpr std::size_t kMaxSpoiltTestimonies = 2;

}  // namespace

Inquiry::Inquiry(std::string leaf, std::uint64_t seed, Seconds pass_life)
    : evidence_{.leaf = std::move(leaf)}, finder_(seed), pass_life_(pass_life) {}

void Inquiry::recall(RailPast past) {
  // A daemon that has restarted is as good a witness as it was.
  if (!std::exchange(has_recalled_, true) && !passed_at_) passed_at_ = past.passed_at;
  evidence_.past = std::move(past);
}

void Inquiry::begin(std::shared_ptr<const PeerList> peers, std::vector<PeerAddress> named, Uptime now) {
  std::erase_if(evidence_.trials, [now](const Trial& trial) {
    return now - trial.ended > kTrialLife && trial.result() != TrialResult::corrupt;
  });
  finder_.begin_round(std::move(peers));
  round_.named = std::move(named);
  round_.deadline = now + kMaxRound;
  round_.resume_at = std::max(round_.resume_at, now + finder_.random_pause());
  round_.searching = true;
  round_.accusers = evidence_.past.accusers();
}

Inquiry::Move Inquiry::next(Uptime now) {
  if (!round_.accusers.empty() && now < round_.deadline)
    return Ask{{round_.accusers.back().host, round_.accusers.back().port}, {Purpose::news}};
  while (true) {
    Decision decision = decide(evidence_);
    troubled_ = decision.troubled || (troubled_ && !passed_at_);
    const auto* needed = std::get_if<Wanted>(&decision.next);
    if (needed == nullptr && round_.named.empty()) return finish(std::move(decision), now);

    const Wanted wanted = round_.named.empty() ? *needed : Wanted{Need::named_peer, round_.named};
    round_.searching = wanted.need != Need::testimony;
    if (now < round_.resume_at) return Wait{round_.resume_at};
    if (auto move = now < round_.deadline ? seek(wanted, now) : std::nullopt) return std::move(*move);
    if (!round_.named.empty()) return abandon(finder_.why_no_session(has_trials()), now);
    evidence_.unmet.insert(wanted.need);
  }
}

std::optional<Inquiry::Move> Inquiry::seek(const Wanted& wanted, Uptime now) {
  if (wanted.need == Need::testimony) return poll_witnesses(now);
  if (wanted.need == Need::sample) return sample_peers(now);
  if (wanted.need == Need::loopback) return AskLoopback();
  return finder_.next(wanted, evidence_, now);
}

std::optional<Inquiry::Move> Inquiry::poll_witnesses(Uptime now) {
  Trial* oldest = nullptr;
  for (Trial& trial : evidence_.trials) {
    if (trial.testimony == Testimony::awaited && (oldest == nullptr || trial.polled < oldest->polled))
      oldest = &trial;
  }
  if (oldest == nullptr) return std::nullopt;
  if (now < oldest->polled + kPollInterval) return Wait{oldest->polled + kPollInterval};
  return Ask{oldest->address, {Purpose::news}};
}

std::optional<Inquiry::Move> Inquiry::sample_peers(Uptime now) {
  if (!round_.sample) round_.sample = finder_.sample(now);
  for (const Trial& trial : evidence_.trials) {
    if (!trial.wish.rank) round_.sample->add(trial.address, trial.peer);
  }
  if (auto ask = round_.sample->next_ask(now)) return std::move(*ask);
  return Ping{round_.sample->targets()};
}

void Inquiry::pinged(const std::set<std::string>& answered) {
  if (round_.sample) evidence_.sample = round_.sample->result(answered);
  round_.sample.reset();
}

void Inquiry::looped_back(std::optional<Measured> seen) {
  if (!seen) evidence_.unmet.insert(Need::loopback);
  evidence_.loopback = std::move(seen);
}

void Inquiry::answered(const Ask& ask, const SessionResponse& response, Uptime now) {
  const Seconds pause = finder_.answered(ask, response);
  if (pause > Seconds()) round_.resume_at = now + pause;
  if (ask.wish.purpose != Purpose::news) return;
  if (!round_.accusers.empty()) return take_follow_up(response);
  if (round_.sample) round_.sample->add(ask.to, response.from);
  take_news(ask.to, response, now);
}

// The port is cleared if every one of them has it with more peers.
void Inquiry::take_follow_up(const SessionResponse& response) {
  if (response.refusal || response.from.node != round_.accusers.back().peer ||
      response.from.news.corrupt_peers <= corrupt_peers(evidence_))
    return round_.accusers.clear();
  round_.accusers.pop_back();
  if (!round_.accusers.empty()) return;
  for (const Accuser& one : evidence_.past.accusers()) round_.corrupting_peers.push_back(one.peer);
  evidence_.past.corruption.reset();
  corrupt_peers_ = 0;
}

void Inquiry::take_news(const PeerAddress& address, const SessionResponse& response, Uptime now) {
  const RailStatus& news = response.from.news;
  for (Trial& trial : evidence_.trials) {
    if (trial.address != address || trial.testimony != Testimony::awaited) continue;
    trial.polled = now;
    trial.peer.news.health = news.health;
    const bool corrupt = trial.result() == TrialResult::corrupt;
    const bool passed_since = news.passed_ago && now - *news.passed_ago > trial.ended;
    // A daemon that has restarted knows nothing of the session.
    if (response.refusal || response.from.instance != trial.peer.instance) {
      trial.testimony = Testimony::none;
      continue;
    }
    trial.peer.news.corrupt_peers = std::max(trial.peer.news.corrupt_peers, news.corrupt_peers);
    if (!corrupt && news.health >= RailHealth::degraded && passed_since) {
      trial.testimony = Testimony::sound;
    } else if (!news.searching || now - trial.ended > kMaxTestimony) {
      trial.testimony =
          news.health == RailHealth::troubled && news.passed_ago ? Testimony::mixed : Testimony::none;
    }
  }
}

// A failure that the other end brought with it is no news of this rail.
bool Inquiry::counts(const Trial& trial) const {
  const bool in_round = finder_.in_round() || has_trials();
  const bool as_witness = !trial.asked && trial.wish.purpose != Purpose::routine;
  if (trial.failed()) {
    if (trial.peer.news.health == RailHealth::blamed || (!trial.asked && trial.wish.rank)) return false;
    return !as_witness ||
           (in_round && (evidence_.past.fault || std::ranges::any_of(evidence_.trials, &Trial::failed)));
  }
  if (trial.passed() && trial.wish.purpose == Purpose::ally && evidence_.past.is_condemned()) return true;
  // A round that begins with one of these asks another peer, and so would go on round the fleet for ever.
  const TrialResult result = trial.result();
  const bool needs_more = result == TrialResult::degraded || result == TrialResult::own_fault ||
                          (result == TrialResult::clean && evidence_.past.fault);
  return in_round || !as_witness || !needs_more;
}

// The asker waits to hear that this rail still passes with others.
bool Inquiry::take_others_failure(const Trial& trial) {
  if (finder_.in_round()) finder_.avoid(trial.address);
  std::erase_if(evidence_.trials, [this](const Trial& earlier) { return !troubled_ && earlier.passed(); });
  std::erase_if(spoilt_testimonies_, [&](Uptime time) { return trial.ended - time > pass_life_ / 3; });
  if (finder_.in_round() || troubled_ || evidence_.past.fault ||
      spoilt_testimonies_.size() >= kMaxSpoiltTestimonies)
    return false;
  finder_.avoid(trial.address);
  round_.searching = round_.testifies = true;
  return true;
}

// It tells nothing new, and would void what that peer has testified.
bool Inquiry::repeats_by_other_address(const Trial& trial) const {
  const auto is_same_failure = [&trial](const Trial& one) {
    return one.failed() && one.peer.instance == trial.peer.instance;
  };
  return trial.failed() && std::ranges::any_of(evidence_.trials, is_same_failure) &&
         !std::ranges::contains(evidence_.trials, trial.address, &Trial::address);
}

// Wrong data, too, shows that packets get through.
void Inquiry::note_reach(const Trial& trial, bool counted) {
  const TrialResult result = trial.result();
  if (result == TrialResult::failed || result == TrialResult::own_fault || trial.is_on_other_rail()) return;
  if (!trial.wish.rank) evidence_.reached.insert(trial.peer.place);
  if (result == TrialResult::partial) return;
  passed_at_ = trial.ended;
  evidence_.failed_before = false;
  if (counted) degraded_ = result != TrialResult::clean;
}

// A repeat that passes takes back a failure, but not wrong data.
void Inquiry::note_named_peer(const Trial& trial) {
  auto& problem = round_.with_named_peer;
  if (round_.named_instance != trial.peer.instance || trial.wish.rank ||
      (problem && problem->reason == Reason::corrupt_in_transit))
    return;
  problem = trial.result() == TrialResult::clean ? std::nullopt : trial.problem();
  if (problem) problem->message = std::format("with {}: {}", trial.peer.node, problem->message);
}

bool Inquiry::met(Trial trial) {
  const bool too_short = trial.passed() && trial.peer_lowered_mtu && evidence_.loses_long_packets();
  const bool counted = !too_short && counts(trial);
  if (const auto sought = finder_.met(trial, leaf())) {
    if (sought->need == Need::named_peer) round_.named_instance = trial.peer.instance;
    round_.named.clear();
    note_named_peer(trial);
    // That peer has been blamed in the meantime, so asking it again would tell no more.
    if (!counted && (sought->need == Need::repeat || sought->need == Need::confirmation))
      evidence_.unmet.insert(sought->need);
    if (sought->need == Need::confirmation && counted && trial.failed()) {
      ++evidence_.confirmations;
      return false;
    }
  }
  if (too_short || (finder_.in_round() && !trial.wish.rank && repeats_by_other_address(trial))) {
    finder_.avoid(trial.address);
    return false;
  }
  note_reach(trial, counted);
  if (!counted) return trial.failed() && take_others_failure(trial);

  const auto failed_with_it = [&trial](const Trial& one) {
    return one.result() == TrialResult::failed && one.peer.instance == trial.peer.instance;
  };
  if (trial.passed() && !trial.wish.rank && std::ranges::any_of(evidence_.trials, failed_with_it))
    flaky_at_ = trial.ended;
  if (trial.failed() && std::ranges::none_of(evidence_.trials, &Trial::failed)) {
    passed_at_.reset();
    troubled_ = true;
    if (!trial.asked) round_.resume_at = trial.ended + kRepeatGrace;
  } else {
    round_.resume_at = std::min(round_.resume_at, trial.ended);
  }
  if (trial.passed() || trial.is_on_other_rail()) trial.testimony = Testimony::none;
  trial.polled = trial.ended;
  evidence_.trials.push_back(std::move(trial));
  round_.searching = true;
  return !finder_.in_round();
}

Round Inquiry::abandon(Deferral why, Uptime now) {
  round_.named.clear();
  round_.deadline = round_.resume_at = now;
  const bool has_met = has_trials();
  Round round = std::get<Round>(next(now));
  if (std::holds_alternative<Deferral>(round.outcome)) {
    round.outcome = std::move(why);
    round.started_worker = has_met;
  }
  return round;
}

Round Inquiry::finish(Decision decision, Uptime now) {
  // Counting as a started worker, it is tried again after the retry interval and no sooner.
  Round round = std::holds_alternative<Round>(decision.next)
                    ? std::get<Round>(std::move(decision.next))
                    : Round{finder_.why_no_session(has_trials()),
                            std::get<NoEvidence>(decision.next).unconfirmed, true};
  note_wrong_data(round);
  round.with_named_peer = std::move(round_.with_named_peer);
  if (round_.testifies && std::ranges::count_if(evidence_.trials, &Trial::failed) > 1)
    spoilt_testimonies_.push_back(now);
  evidence_.failed_before = decision.troubled && !passed_at_;
  evidence_.confirmations = 0;
  evidence_.sample.reset();
  evidence_.loopback.reset();
  evidence_.trials.clear();
  evidence_.unmet.clear();
  finder_.end_round();
  round_ = {};
  return round;
}

void Inquiry::note_wrong_data(Round& round) {
  const auto* measured = std::get_if<Measured>(&round.outcome);
  const bool corrupt = measured != nullptr && std::ranges::any_of(measured->observations, is_corrupt);
  corrupt_peers_ = corrupt ? corrupt_peers(evidence_) : 0;
  round.corrupting_peers = std::move(round_.corrupting_peers);
  if (!corrupt) round.corrupting_peers.append_range(corrupting_peers(evidence_));
}

RailStatus Inquiry::news(Uptime now) const {
  RailStatus news{.searching = round_.searching,
                  .flaky = flaky_at_ && now - *flaky_at_ < pass_life_,
                  .corrupt_peers = std::max(corrupt_peers_, corrupt_peers(evidence_))};
  if (passed_at_) news.passed_ago = now - *passed_at_;
  if (evidence_.past.fault && (!passed_at_ || troubled_)) {
    news.health = marks_port_faulty(*evidence_.past.fault) ? RailHealth::blamed : RailHealth::troubled;
  } else if (troubled_) {
    news.health = RailHealth::troubled;
  } else if (passed_at_ && now - *passed_at_ < pass_life_) {
    news.health = degraded_ ? RailHealth::degraded : RailHealth::passed;
  }
  return news;
}

bool Inquiry::is_unfit(const SessionCriteria& wish, const std::string& askers_leaf, Uptime now) const {
  const bool near = !leaf().empty() && leaf() == askers_leaf;
  return news(now).health < wish.least || (wish.reach != Reach::any && near != (wish.reach == Reach::near));
}

}  // namespace dmaready
