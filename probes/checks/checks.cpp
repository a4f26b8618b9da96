#include "probes/checks/checks.h"

#include <algorithm>
#include <format>
#include <map>
#include <tuple>

#define DMAREADY_CHECKS(ROW)   \
  ROW(kernel, kernel_features) \
  ROW(kernel, kernel_safety)   \
  ROW(kernel, app_detection)   \
  ROW(topology, presence)      \
  ROW(topology, settings)      \
  ROW(topology, numa)          \
  ROW(platform, device_state)  \
  ROW(platform, errors)        \
  ROW(platform, like_rails)    \
  ROW(platform, ports)         \
  ROW(platform, device_nodes)  \
  ROW(platform, memlock)       \
  ROW(platform, acs)           \
  ROW(platform, iommu)         \
  ROW(platform, bar)           \
  ROW(platform, links)

#define DMAREADY_SUSPECTS(ROW) ROW(numa) ROW(errors) ROW(nic_settings) ROW(host_bridge) ROW(bar_reach)

namespace dmaready {

#define DMAREADY_DECLARE_SUSPECT(name) Findings suspect_##name(const Readings& host);
DMAREADY_SUSPECTS(DMAREADY_DECLARE_SUSPECT)
#define DMAREADY_DECLARE_CHECK(group, name) Findings check_##name(const Readings& host);
DMAREADY_CHECKS(DMAREADY_DECLARE_CHECK)

namespace {

struct CheckRow {
  Check group;
  Findings (*run)(const Readings&);
};
#define DMAREADY_CHECK_ROW(group, name) {Check::group, check_##name},
constexpr CheckRow kCheckRows[] = {DMAREADY_CHECKS(DMAREADY_CHECK_ROW)};

#define DMAREADY_SUSPECT_ROW(name) suspect_##name,
constexpr Findings (*kSuspectRows[])(const Readings&) = {DMAREADY_SUSPECTS(DMAREADY_SUSPECT_ROW)};

std::string format_count(std::size_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Finding make_pass_finding(const Readings& host, Check group) {
  const Inventory& inventory = host.hardware.inventory;
  Finding clear({group}, Observation());
  if (group == Check::kernel) {
    clear.note = "P2PDMA and move-notify are on, says " + host.kernel.facts.source;
  } else if (group == Check::topology) {
    clear.note = std::format("{} and {}; each GPU has a NIC", format_count(inventory.gpus.size(), "GPU"),
                             format_count(inventory.nics.size(), "RDMA device"));
  } else if (host.hardware.bus_error) {
    return make_finding({group}, Status::unknown, Reason::topology_unreadable,
                        host.hardware.bus_error->message);
  } else {
    clear.note = inventory.gpus.empty()
                     ? "there is no GPU to inspect"
                     : "no fault on the paths of " + format_count(inventory.gpus.size(), "GPU");
  }
  return clear;
}

// Findings with the same labels would be one series in the metrics.
Findings run_group(const Readings& host, Check group) {
  Findings merged;
  std::map<std::tuple<std::optional<Reason>, Status, Subject>, std::size_t> places;
  for (const CheckRow& row : kCheckRows) {
    if (row.group != group) continue;
    for (Finding& one : row.run(host)) {
      one.subject.check = group;
      const auto [place, is_new] =
          places.try_emplace({one.get_reason(), one.get_status(), one.subject}, merged.size());
      if (is_new) {
        merged.push_back(std::move(one));
      } else if (merged[place->second].get_message() != one.get_message()) {
        merged[place->second].problem->message += "; " + one.get_message();
      }
    }
  }
  if (merged.empty()) merged.push_back(make_pass_finding(host, group));
  return merged;
}

}  // namespace

Findings run_checks(const Readings& host, const std::set<Check>& requested) {
  Findings findings;
  for (const Check group : {Check::kernel, Check::topology, Check::platform}) {
    if (!requested.contains(group)) continue;
    for (Finding& one : run_group(host, group)) findings.push_back(std::move(one));
  }
  return findings;
}

Findings find_suspects(const Readings& host) {
  Findings suspects;
  for (const auto find : kSuspectRows) suspects.append_range(find(host));
  return suspects;
}

}  // namespace dmaready
