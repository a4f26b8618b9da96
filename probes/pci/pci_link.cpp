#include "probes/pci/pci_link.h"

#include <algorithm>

#include "probes/host/host_root.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

// With 256-byte packets, after their headers, acknowledgements and flow control.
constexpr double kPayloadShare = 0.85;

template <class T>
T select_lower_known(T one, T other) {
  return one == 0 || other == 0 ? std::max(one, other) : std::min(one, other);
}

// A device that does not answer reads as 63 or 255 lanes.
int read_lanes(const HostRoot& root, const std::string& path) {
  const int lanes = root.read_number<int>(path).value_or(0);
  return lanes > 0 && lanes <= 32 ? lanes : 0;
}

}  // namespace

LinkRate LinkRate::limit_to(const LinkRate& other) const {
  return {select_lower_known(gigatransfers, other.gigatransfers), select_lower_known(lanes, other.lanes)};
}

// Every second step of the chain is a link; those between are the insides of switches.
std::vector<PciLink> find_links_above(const PciDevice& device, std::size_t shared) {
  const auto chain = get_pci_chain(device);
  std::vector<PciLink> links;
  if (chain.size() == 1) links.push_back({"", chain[0]});
  for (std::size_t end = chain.size(); end >= 2 && end > shared; end -= 2) {
    links.push_back({chain[end - 2], chain[end - 1]});
  }
  return links;
}

double parse_link_speed(std::string_view text) {
  const auto unit = text.find("GT/s");
  if (unit == std::string_view::npos) return 0;
  const double speed = parse_number<double>(trim(text.substr(0, unit))).value_or(0);
  return speed >= 1 && speed <= 1024 ? speed : 0;
}

LinkRate read_max_link_rate(const HostRoot& root, const std::string& directory) {
  if (directory.empty()) return {};
  return {parse_link_speed(root.read_value(directory + "/max_link_speed").value_or("")),
          is_asleep(root, directory) ? 0 : read_lanes(root, directory + "/max_link_width")};
}

LinkRate read_current_link_rate(const HostRoot& root, const std::string& directory) {
  if (directory.empty() || is_asleep(root, directory)) return {};
  return {parse_link_speed(root.read_value(directory + "/current_link_speed").value_or("")),
          read_lanes(root, directory + "/current_link_width")};
}

// pp_dpm_pcie has lines such as "0: 2.5GT/s, x8 619Mhz *".
std::vector<LinkRate> read_link_power_states(const HostRoot& root, const PciDevice& gpu) {
  std::vector<LinkRate> states;
  const std::string text = root.read(gpu.path + "/pp_dpm_pcie").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    LinkRate& state = states.emplace_back(LinkRate{parse_link_speed(line.substr(line.find(':') + 1))});
    for (const std::string_view word : split(line, ' ')) {
      if (word.starts_with('x')) state.lanes = parse_number<int>(word.substr(1)).value_or(0);
    }
  }
  return states;
}

double compute_payload_bytes_per_second(const LinkRate& rate) {
  const double encoding = rate.gigatransfers < 8 ? 8.0 / 10 : 128.0 / 130;
  return rate.gigatransfers * 1e9 / 8 * encoding * rate.lanes * kPayloadShare;
}

}  // namespace dmaready
