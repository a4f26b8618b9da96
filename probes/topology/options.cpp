#include "probes/topology/options.h"

#include <fnmatch.h>

#include <algorithm>
#include <format>

namespace dmaready {

bool matches_port(const std::string& pattern, const NicPort& port, const std::string& interface) {
  if (const auto address = PciAddress::parse(pattern)) return address == port.card;
  const auto matches = [&](const std::string& name) {
    return !name.empty() && ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return matches(port.name) || matches(interface) || (port.card && matches(port.card->to_string())) ||
         (!port.name.empty() && matches(std::format("{}:{}", port.name, port.number)));
}

bool ScanOptions::excludes(PciAddress address) const {
  return std::ranges::contains(excluded, address, &PciAddress::parse);
}

bool ScanOptions::excludes(const NicPort& port, const std::string& interface) const {
  return std::ranges::any_of(excluded,
                             [&](const std::string& id) { return matches_port(id, port, interface); });
}

bool ScanOptions::declares(const NicPort& port, const std::string& interface) const {
  return std::ranges::any_of(rails, [&](const std::string& id) { return matches_port(id, port, interface); });
}

const NamedPair* ScanOptions::find_pair(PciAddress gpu) const {
  const auto found = std::ranges::find(pairs, gpu, &NamedPair::gpu);
  return found == pairs.end() ? nullptr : &*found;
}

}  // namespace dmaready
