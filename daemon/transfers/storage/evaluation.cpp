#include "daemon/transfers/storage/evaluation.h"

#include <algorithm>
#include <array>
#include <map>

namespace dmaready {
namespace {

constexpr std::array<Direction, 2> kWriteAndRead = {StorageDirection::write, StorageDirection::read};

Evaluation evaluate_volume(const Evidence& own) {
  Evaluation volume =
      combine_all(evaluate_common_findings(own), evaluate_mode(own, StorageMode::direct, kWriteAndRead));
  if (volume.answer == Tristate::yes) volume = evaluate_directness(own, StorageMode::direct);
  for (const Finding* finding : own) {
    if (has_failed(*finding)) volume = combine_all(volume, evaluate_status(*finding));
    if (finding->mode == StorageMode::bounced) volume = combine_all(volume, {Tristate::no, finding});
  }
  return volume;
}

}  // namespace

Evaluation evaluate_storage(const Evidence& gpu) {
  std::map<std::string_view, Evidence> volumes;
  Evidence general;
  for (const Finding* finding : gpu)
    (finding->subject.volume.empty() ? general : volumes[finding->subject.volume]).push_back(finding);

  Evaluation all = evaluate_common_findings(general);
  Evaluation any{volumes.empty() ? Tristate::unknown : Tristate::no};
  for (const auto& [directory, own] : volumes) {
    const Evaluation volume = evaluate_volume(own);
    any = combine_any(any, volume);
    // One that is merely ineligible, or too full to try, is not held against the rest.
    const bool ineligible = volume.answer == Tristate::no && !has_failed(*volume.why);
    const bool full = volume.why != nullptr && volume.why->get_reason() == Reason::volume_full;
    if (!ineligible && !full) all = combine_all(all, volume);
  }
  return combine_all(all, any);
}

bool has_left_filesystem(const ObservedVolume& before, const ObservedVolume& now) {
  if (before.filesystem.empty() || now.filesystem.empty()) return false;
  if (before.path_in_filesystem == now.path_in_filesystem) return before.filesystem != now.filesystem;
  return now.path_in_filesystem != "/" && !before.path_in_filesystem.ends_with(now.path_in_filesystem);
}

}  // namespace dmaready
