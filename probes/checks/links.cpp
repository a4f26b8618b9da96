#include <format>

#include "core/base/text.h"
#include "probes/checks/checks.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

// The payload measurement is an estimate, so a link that is nearly enough is enough.
constexpr double kSufficientRatio = 0.9;

std::string format_link_name(const LinkState& link) {
  return std::format("the link from {} to {}", get_last_component(link.ends.port),
                     get_last_component(link.ends.device));
}

void inspect_link(const Route& route, const LinkState& link, Findings& found) {
  const LinkRate maximum = link.get_max_rate();
  if (link.downtrained) {
    found.push_back(make_finding(
        route.make_pair_subject(), Status::warn, Reason::link_downtrained,
        std::format("{} runs at {:g} GT/s x{}; both ends can do {:g} GT/s x{}", format_link_name(link),
                    link.now.gigatransfers, link.now.lanes, maximum.gigatransfers, maximum.lanes)));
  }
  const double carries = compute_payload_bytes_per_second(maximum);
  const double expected = route.pair ? route.pair->expected_bytes_per_second.value_or(0) : 0;
  if (carries > 0 && carries < kSufficientRatio * expected) {
    found.push_back(make_finding(
        route.make_pair_subject(), Status::warn, Reason::link_too_slow,
        std::format("{} can do at most {:g} GT/s x{}, which carries {} of the pair's {} GB/s",
                    format_link_name(link), maximum.gigatransfers, maximum.lanes,
                    format_significant(carries / kGigabyte), format_significant(expected / kGigabyte))));
  }
}

}  // namespace

Findings check_links(const Readings& host) {
  Findings found;
  for (const Route& route : host.routes) {
    std::set<std::string> observed;
    for (const PciPath* path : {&route.gpu_path, &route.card_path}) {
      for (const LinkState& link : path->links) {
        if (observed.insert(link.ends.device).second) inspect_link(route, link, found);
      }
    }
  }
  return found;
}

}  // namespace dmaready
