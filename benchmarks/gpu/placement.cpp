#include "benchmarks/gpu/placement.h"

#include <fcntl.h>

#include <filesystem>
#include <format>
#include <map>

#include "probes/host/host_root.h"

namespace dmaready {
namespace {

using FdinfoFields = std::map<std::string_view, std::string_view>;

FdinfoFields parse_fdinfo(std::string_view text) {
  FdinfoFields fields;
  for (const auto line : split(text, '\n')) {
    const auto colon = line.find(':');
    if (colon != std::string_view::npos) fields[line.substr(0, colon)] = trim(line.substr(colon + 1));
  }
  return fields;
}

// drm-memory-* is the older spelling of drm-resident-*.
std::optional<std::uint64_t> get_resident_bytes(const FdinfoFields& fields, std::string_view region) {
  auto field = fields.find(std::format("drm-memory-{}", region));
  if (field == fields.end()) field = fields.find(std::format("drm-resident-{}", region));
  if (field == fields.end()) return std::nullopt;
  const auto words = split(field->second, ' ');
  const auto amount = words.empty() ? std::nullopt : parse_number<std::uint64_t>(words.front());
  if (!amount || words.size() == 1) return amount;
  if (words[1] == "KiB") return *amount << 10;
  if (words[1] == "MiB") return *amount << 20;
  return std::nullopt;
}

}  // namespace

std::optional<Placement> read_placement(const std::string& fdinfo_directory, std::string_view address) {
  // Duplicates of a descriptor show the same client.
  std::map<std::string, Placement> clients;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fdinfo_directory, error), end; entry != end;
       entry.increment(error)) {
    const Descriptor file(::open(entry->path().c_str(), O_RDONLY | O_CLOEXEC));
    const auto text = read_all(file, "fdinfo", HostRoot::kSmallFile);
    if (!text) continue;
    auto fields = parse_fdinfo(*text);
    if (fields["drm-pdev"] != address) continue;
    const auto vram = get_resident_bytes(fields, "vram");
    const auto gtt = get_resident_bytes(fields, "gtt");
    if (vram && gtt) clients[std::string(fields["drm-client-id"])] = {*vram, *gtt};
  }
  if (clients.empty()) return std::nullopt;
  Placement total;
  for (const auto& [id, client] : clients) {
    total.vram_bytes += client.vram_bytes;
    total.gtt_bytes += client.gtt_bytes;
  }
  return total;
}

Residence evaluate_residence(const PlacementHistory& history, std::size_t buffer_bytes, bool integrated) {
  if (integrated) return {Tristate::yes, "the GPU is an APU, whose memory is the host's"};
  const auto& [unallocated, allocated, before, after] = history;
  if (!allocated || !before || !after)
    return {Tristate::unknown, "the driver does not tell where the buffer is"};

  // A buffer moves whole; half its size tells that from the runtime's own small allocations.
  const auto grew = [&](std::uint64_t from, std::uint64_t to) { return to >= from + buffer_bytes / 2; };
  const std::string evidence =
      std::format("fdinfo showed {} in VRAM and {} in GTT before registration, and {} and {} after",
                  format_bytes(before->vram_bytes), format_bytes(before->gtt_bytes),
                  format_bytes(after->vram_bytes), format_bytes(after->gtt_bytes));
  const bool left_vram = grew(after->vram_bytes, before->vram_bytes);
  const bool entered_gtt = grew(before->gtt_bytes, after->gtt_bytes);
  if (left_vram && entered_gtt) return {Tristate::no, evidence};

  // Without a first sample, any GTT could be the buffer.
  const Placement start = unallocated.value_or(Placement{allocated->vram_bytes, 0});
  const bool born_in_gtt =
      grew(start.gtt_bytes, allocated->gtt_bytes) && !grew(start.vram_bytes, allocated->vram_bytes);
  const bool left_early = grew(before->vram_bytes, allocated->vram_bytes);
  if (born_in_gtt || left_early || after->vram_bytes < buffer_bytes) {
    return {Tristate::unknown, std::format("the buffer was not seen in VRAM: {}", evidence)};
  }
  return {left_vram || entered_gtt ? Tristate::unknown : Tristate::yes, evidence};
}

}  // namespace dmaready
