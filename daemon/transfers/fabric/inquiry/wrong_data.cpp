#include "daemon/transfers/fabric/inquiry/wrong_data.h"

#include <algorithm>
#include <format>
#include <set>

#include "daemon/transfers/fabric/inquiry/conclusion.h"

namespace dmaready {
namespace {

// A port that has not passed tries this many peers, so a healthy one may meet several bad ones in a row.
constexpr std::size_t kMaxCorruptPeers = 4;
// One that has passed tries this many in all, since wrong data can be rare.
constexpr std::size_t kPeersAfterWrongData = 3;
constexpr std::size_t kMaxAccusers = 8;

Trials corrupt_trials(const RoundEvidence& evidence) {
  return latest_of(with_result(all_of(evidence.trials), TrialResult::corrupt));
}

// A peer may have a new name or a new address since.
bool is_among(const Trials& trials, const Accuser& earlier) {
  return std::ranges::any_of(trials, [&earlier](const Trial* one) {
    return one->peer.node == earlier.peer || one->address == PeerAddress{earlier.host, earlier.port};
  });
}

std::vector<Accuser> accusers_of(const RoundEvidence& evidence) {
  const Trials corrupt = corrupt_trials(evidence);
  std::vector<Accuser> accusers;
  for (const Trial* trial : corrupt) accusers.push_back(trial->as_accuser());
  for (const Accuser& earlier : evidence.past.accusers()) {
    if (!is_among(corrupt, earlier) && accusers.size() < kMaxAccusers) accusers.push_back(earlier);
  }
  return accusers;
}

Decision accused(const RoundEvidence& evidence, const Trial& trial, Blame blame, const std::string& grounds) {
  Round round = blamed(trial, blame, grounds);
  for (Observation& seen : std::get<Measured>(round.outcome).observations) {
    if (is_corrupt(seen)) seen.accusers = accusers_of(evidence);
  }
  return {std::move(round)};
}

Decision convicted(const RoundEvidence& evidence, const Trial& trial, std::string_view grounds) {
  return accused(evidence, trial, Blame::node, std::format("{}, so the fault is this node's", grounds));
}

}  // namespace

std::size_t corrupt_peers(const RoundEvidence& evidence) {
  const std::size_t count = accusers_of(evidence).size();
  return evidence.past.corrupts() ? kMaxCorruptPeers + std::max<std::size_t>(count, 1)
                                  : std::min(count, kMaxCorruptPeers);
}

std::vector<std::string> corrupting_peers(const RoundEvidence& evidence) {
  std::vector<std::string> names;
  for (const Trial* trial : corrupt_trials(evidence)) {
    if (trial->peer.news.corrupt_peers > corrupt_peers(evidence)) names.push_back(trial->peer.node);
  }
  return names;
}

std::optional<Decision> decide_on_wrong_data(const RoundEvidence& evidence) {
  constexpr std::string_view kBefore = "data has arrived wrong here before";
  const Trials corrupt = corrupt_trials(evidence);
  if (corrupt.empty()) return std::nullopt;
  if (evidence.past.corrupts()) return convicted(evidence, *corrupt.back(), kBefore);

  const std::size_t own = corrupt_peers(evidence);
  const Trials unexplained =
      those(corrupt, [own](const Trial& one) { return one.peer.news.corrupt_peers <= own; });
  const Trials all = all_of(evidence.trials);
  const bool has_passed = !those(all, &Trial::passed).empty();
  const bool wants_more =
      !has_passed || (!unexplained.empty() && latest_of(all).size() < kPeersAfterWrongData);
  if (wants_more && own < kMaxCorruptPeers && evidence.may_seek(Need::second_partner))
    return Decision{Wanted{Need::second_partner}};
  const auto is_blamed = [](const Trial* one) { return one->peer.news.corrupt_peers > kMaxCorruptPeers; };
  const bool tells_nothing =
      !evidence.past.corruption && (corrupt.size() == 1 || std::ranges::all_of(corrupt, is_blamed));
  if (unexplained.empty() && (has_passed || tells_nothing)) return std::nullopt;
  if (evidence.may_seek(Need::testimony) && !with_testimony(unexplained, Testimony::awaited).empty())
    return Decision{Wanted{Need::testimony}};

  const Trials outnumbered =
      those(corrupt, [own](const Trial& one) { return one.peer.news.corrupt_peers < own; });
  if (outnumbered.size() > 1)
    return convicted(evidence, *outnumbered.back(), "data arrived wrong with " + names_of_peers(outnumbered));
  const auto earlier = evidence.past.accusers();
  if (!earlier.empty() && !unexplained.empty() &&
      std::ranges::none_of(earlier, [&](const Accuser& one) { return is_among({unexplained.back()}, one); }))
    return convicted(evidence, *unexplained.back(), kBefore);
  return accused(evidence, *(unexplained.empty() ? corrupt : unexplained).back(), Blame::undetermined,
                 "no witness showed which end is at fault");
}

}  // namespace dmaready
