#include "daemon/plan/claim.h"

#include <algorithm>

namespace dmaready {
namespace {

bool intersects(const std::set<std::string>& one, const std::set<std::string>& other) {
  return std::ranges::any_of(one, [&other](const std::string& name) { return other.contains(name); });
}

}  // namespace

void Claim::add(const PciDevice& device) {
  devices.insert(device.path);
  if (!device.bridges.empty()) shared.insert("/sys/bus/pci/devices/" + device.bridges.front().to_string());
}

bool Claim::overlaps(const Claim& other) const {
  return intersects(devices, other.devices) || intersects(shared, other.shared);
}

std::vector<std::size_t> find_startable(const std::vector<const Claim*>& waiting,
                                        std::vector<const Claim*> running,
                                        std::optional<std::uint64_t> memory_allowance) {
  std::uint64_t memory = 0;
  for (const Claim* claim : running) memory += claim->memory_bytes;

  std::vector<std::size_t> chosen;
  std::vector<const Claim*> urgent_left;
  for (const bool urgent : {true, false}) {
    for (std::size_t position = 0; position < waiting.size(); ++position) {
      const Claim& claim = *waiting[position];
      if (claim.urgent != urgent) continue;
      const auto collides = [&claim](const Claim* other) { return claim.overlaps(*other); };
      const bool fits =
          running.empty() || !memory_allowance || memory + claim.memory_bytes <= *memory_allowance;
      if (fits && std::ranges::none_of(running, collides) &&
          (urgent || std::ranges::none_of(urgent_left, collides))) {
        chosen.push_back(position);
        running.push_back(&claim);
        memory += claim.memory_bytes;
      } else if (urgent) {
        urgent_left.push_back(&claim);
      }
    }
  }
  return chosen;
}

}  // namespace dmaready
