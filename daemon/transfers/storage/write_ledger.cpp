#include "daemon/transfers/storage/write_ledger.h"

#include <algorithm>

#include "core/base/json.h"

namespace dmaready {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VolumeId, directory, device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WriteLedger::Entry, volume, at, bytes)

void to_json(Json& out, const WriteLedger& ledger) { out = ledger.entries; }

void from_json(const Json& in, WriteLedger& ledger) {
  for (const Json& stored : in) {
    if (const auto entry = from_json_value<WriteLedger::Entry>(stored)) ledger.entries.push_back(*entry);
  }
}

void WriteLedger::charge(const VolumeId& volume, std::uint64_t bytes, Timestamp now) {
  // One entry for each hour keeps the ledger small.
  const auto hour = [](Timestamp time) { return std::chrono::floor<std::chrono::hours>(time); };
  auto entry = std::ranges::find_if(
      entries, [&](const Entry& old) { return old.volume == volume && hour(old.at) == hour(now); });
  if (entry == entries.end()) entry = entries.insert(entry, {volume});
  entry->at = now;
  entry->bytes += bytes;
}

std::uint64_t WriteLedger::get_remaining_bytes(const VolumeId& volume, std::uint64_t budget, Timestamp now) {
  std::erase_if(entries, [now](const Entry& entry) { return entry.at < now - std::chrono::days(1); });
  for (Entry& entry : entries) {
    entry.at = std::min(entry.at, now);  // or a clock set back would hold the entry for more than a day
    const bool same_device = volume.device != 0 && entry.volume.device == volume.device;
    if (same_device || entry.volume.directory == volume.directory) budget -= std::min(budget, entry.bytes);
  }
  return budget;
}

}  // namespace dmaready
