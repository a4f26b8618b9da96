#include "daemon/transfers/fabric/floors.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "core/base/text.h"

namespace dmaready {

std::optional<double> compute_payload_ceiling(RailSpeed one, RailSpeed other, int mtu_bytes) {
  constexpr double kPacketOverhead = 82;
  const double port = std::min(one.port, other.port);
  const double host = std::min(one.host, other.host);
  if (port <= 0 || host <= 0 || mtu_bytes <= 0) return std::nullopt;
  return std::min(host, port * mtu_bytes / (mtu_bytes + kPacketOverhead));
}

void apply_fabric_floors(Observation& figure, const Measured& run, FabricFloors floors) {
  if (!run.expected_bytes_per_second || !figure.measurement) return;
  const double expected = *run.expected_bytes_per_second;
  // The faster kind of memory shows what the wire can do. The loopback judges the path to the GPU.
  double best = 0;
  for (const Observation& observation : run.observations) {
    if (observation.direction == figure.direction) best = std::max(best, observation.get_rate().value_or(0));
  }
  // Other traffic excuses only as much as it took.
  const bool fails = 100 * (best + run.other_bytes_per_second) / expected < floors.fail_percent;
  const double rate = figure.measurement->bytes_per_second;
  const double percent = 100 * (figure.mode == RdmaMode::host ? best : rate) / expected;
  if (!fails && (percent >= std::max(floors.warn_percent, floors.fail_percent) || figure.problem)) return;

  const auto observed =
      std::format("{} GB/s is {:.0f}% of the {} that the rail can carry, under the floor of {:g}%",
                  format_significant(rate / kGigabyte), std::floor(100 * rate / expected),
                  format_significant(expected / kGigabyte),
                  percent < floors.fail_percent ? floors.fail_percent : floors.warn_percent);
  const bool lossy = figure.get_reason() == Reason::packet_loss;
  figure.problem =
      Problem{fails ? Status::fail : Status::warn, lossy ? Reason::packet_loss : Reason::fabric_slow,
              figure.problem ? figure.problem->message + "; " + observed : observed};
}

}  // namespace dmaready
