#include "daemon/transfers/fabric/inquiry/doubts.h"

#include <algorithm>
#include <format>

#include "daemon/transfers/fabric/inquiry/conclusion.h"

namespace dmaready {
namespace {

constexpr std::size_t kConfirmationsAgainstPings = 3;
constexpr std::size_t kConfirmationsInNoise = 8;

bool any_answered(const SampleResult& sample, const Trials& trials) {
  return std::ranges::any_of(trials,
                             [&](const Trial* one) { return sample.answered.contains(one->peer.instance); });
}

// An ally in the same trouble is busy with its own confirmations for as long.
bool confirms_first(const RoundEvidence& evidence, const SampleResult& sample, const Trials& sound) {
  return any_answered(sample, sound) && !sample.is_noisy() && !evidence.past.is_condemned() &&
         evidence.confirmations < kConfirmationsAgainstPings && evidence.may_seek(Need::confirmation);
}

// The port reaches its side of a split, but not its witnesses.
Decision on_split(const RoundEvidence& evidence, const SampleResult& sample, const Trials& sound) {
  Wanted wanted{Need::ally};
  for (const auto& [instance, address] : sample.answered) wanted.peers.push_back(address);
  if (evidence.may_seek(Need::ally)) return {std::move(wanted), true};
  return unplaced(*sound.back(), evidence.past,
                  std::format("{} of {} peers answer a ping from this port, so {} may be cut off themselves",
                              sample.answered.size(), sample.pinged, names_of_peers(sound)));
}

}  // namespace

std::optional<Decision> doubt_of_witnesses(const RoundEvidence& evidence, const Trials& sound,
                                           bool has_room) {
  if (evidence.wants_sample()) return Decision{Wanted{Need::sample}, true};
  if (!evidence.sample) return unplaced(*sound.back(), evidence.past);
  const SampleResult& sample = *evidence.sample;
  const bool is_split = !sample.answered.empty() && !any_answered(sample, sound);
  // If the rest of the fleet is in trouble too, it has no large side.
  const bool is_shattered = sample.silent_and_troubled * 4 > sample.peers - sample.answered.size();
  if (is_split && (sample.answered.size() * 3 >= sample.pinged || is_shattered))
    return on_split(evidence, sample, sound);

  // Where no ping comes back, the port is all but surely dead, and only its retries look for an ally.
  const bool is_silent = sample.pinged > 0 && sample.answered.empty();
  if (!is_split && (!is_silent || evidence.past.is_condemned()) && evidence.may_seek(Need::ally)) {
    if (!confirms_first(evidence, sample, sound)) return Decision{Wanted{Need::ally}, true};
    if (evidence.may_seek(Need::listing)) return Decision{Wanted{Need::listing}, true};
  }

  if (evidence.past.is_condemned()) return std::nullopt;
  if ((sample.is_noisy() || sample.pinged == 0) && has_room && evidence.may_seek(Need::far_witness))
    return Decision{Wanted{Need::far_witness}, true};
  if (!sample.is_noisy() || evidence.failed_before) return std::nullopt;
  return unplaced(*sound.back(), evidence.past,
                  "other ports fail now and then too, so this one gets another round");
}

std::size_t confirmations_needed(const RoundEvidence& evidence, const Trials& sound) {
  if (!evidence.sample || !any_answered(*evidence.sample, sound)) return 1;
  return evidence.sample->is_noisy() ? kConfirmationsInNoise : kConfirmationsAgainstPings;
}

std::optional<Decision> doubt_of_rail_match(const RoundEvidence& evidence, const Trials& sound) {
  const Trials all = all_of(evidence.trials);
  // Only the end that asked has heard of the other's rails.
  const Trials guessed =
      those(all, [](const Trial& one) { return one.failed() && !one.wish.rank && !one.other_ranks.empty(); });
  const auto is_proven = [&evidence](const Trial* one) { return evidence.reached.contains(one->peer.place); };
  if (guessed.empty() || evidence.past.fault || std::ranges::any_of(sound, is_proven)) return std::nullopt;
  const Trial& last = *guessed.back();
  const auto problem = last.problem();
  if (!problem || (problem->reason != Reason::no_route && problem->reason != Reason::no_answer))
    return std::nullopt;

  for (const int rank : last.other_ranks) {
    // Even if this port were on that rail too, the node would have none on its own.
    if (evidence.reached_by_siblings.contains({static_cast<std::size_t>(rank), last.peer.place.rails}))
      continue;
    const Trials tried = those(all, [rank](const Trial& one) { return one.asked && one.wish.rank == rank; });
    if (const Trials passes = those(tried, &Trial::passed); !passes.empty()) {
      const auto seen =
          std::format("this port does not reach the like-numbered rail of {}, but reaches rail {} of {}",
                      last.peer.node, rank, passes.front()->peer.node);
      return Decision{passed_except(*passes.front(), last, {Status::warn, Reason::no_shared_rail, seen}),
                      true};
    }
    if (!tried.empty()) continue;
    if (evidence.may_seek(Need::other_rail)) return Decision{Wanted{Need::other_rail, {}, rank}, true};
    return unplaced(last, evidence.past, "only their order matched the two rails, and that may be wrong");
  }
  return std::nullopt;
}

}  // namespace dmaready
