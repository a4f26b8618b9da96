// Sweeps simulated fleets, and prints the measurements of docs/fabric.md. The argument is the number of
// fleets.

#include <algorithm>
#include <ctime>
#include <format>
#include <numeric>
#include <print>

#include "core/base/text.h"
#include "tests/rigs/simulation/rail.h"

namespace dmaready {
namespace {

constexpr std::size_t kRails = SimulatedRail::kRails;
constexpr std::size_t kBadPorts = 5;

struct Scenario {
  SimulatedRail::Shape shape;
  double busy_share = 0;
  bool from_first_start = false;  // otherwise the faults come after a healthy sweep
  SimulatedRail::Fault fault = SimulatedRail::Fault::cut;
};

struct IoTotals {
  double healthy = 0;
  double condemned = 0;  // of the healthy
  double misplaced = 0;  // healthy, away from the bad uplink, and told that their fabric is at fault
  double behind_uplink = 0;
  double uplink_found = 0;
  double bad = 0;
  double found = 0;
  double idle = 0;
  double requests = 0;
  double sessions = 0;
  std::vector<double> naming_times;  // one for each fleet
};

void count(const SimulatedRail& rail, IoTotals& tally) {
  for (std::size_t node = 0; node < rail.ports.size(); ++node) {
    const SimulatedRail::Port& port = rail.ports[node];
    tally.requests += static_cast<double>(port.requests);
    tally.sessions += static_cast<double>(port.sessions);
    if (port.busy) continue;
    ++tally.idle;
    if (port.fault != SimulatedRail::Fault::none) {
      ++tally.bad;
      if (!port.condemned_at) continue;
      ++tally.found;
      tally.naming_times.back() = std::max(tally.naming_times.back(), rail.condemned_after(node).count());
      continue;
    }
    ++tally.healthy;
    const bool behind = rail.bad_uplinks.contains(rail.leaf_of(node));
    tally.condemned += port.condemned_at ? 1 : 0;
    tally.behind_uplink += behind ? 1 : 0;
    (behind ? tally.uplink_found : tally.misplaced) += port.blame() == Blame::fabric ? 1 : 0;
  }
}

// They have met a peer by the time that a cut port asks. The simulated rail is always the first.
std::set<RailPosition> working_siblings(const std::set<std::size_t>& cut_rails, std::size_t own) {
  std::set<RailPosition> places;
  for (std::size_t index = 1; index < kRails; ++index) {
    if (!cut_rails.contains((own + index) % kRails)) places.insert({index, kRails});
  }
  return places;
}

// Every rail has a bad uplink and 1% of chance failures, and the fleet has five cut ports to each 256 nodes.
void sweep_fleet(const Scenario& scenario, std::uint32_t seed, IoTotals& tally) {
  std::mt19937 random(seed);
  std::vector<bool> busy(scenario.shape.nodes);
  for (auto&& one : busy) one = std::bernoulli_distribution(scenario.busy_share)(random);
  std::vector<std::set<std::size_t>> cut_rails(busy.size());
  for (std::size_t cut = 0; cut < kBadPorts * busy.size() / 256; ++cut) {
    const std::size_t node = random() % busy.size();
    cut_rails[node].insert(random() % kRails);
  }

  tally.naming_times.push_back(0);
  for (std::size_t index = 0; index < kRails; ++index) {
    SimulatedRail rail(scenario.shape, random());
    if (!scenario.from_first_start) rail.sweep();
    rail.chance_failures = 0.01;
    for (std::size_t bad = 0; bad < busy.size() / 256; ++bad)
      rail.bad_uplinks[rail.leaf_of(random() % busy.size())] = 1;
    for (std::size_t node = 0; node < busy.size(); ++node) {
      SimulatedRail::Port& port = rail.ports[node];
      port.busy = busy[node];
      if (!cut_rails[node].contains(index)) continue;
      port.fault = scenario.fault;
      port.inquiry.recall_siblings(working_siblings(cut_rails[node], index));
    }
    rail.sweep();
    count(rail, tally);
  }
}

void report(std::string_view name, const Scenario& scenario, std::uint32_t fleets) {
  IoTotals tally;
  const std::clock_t start = std::clock();
  for (std::uint32_t seed = 1; seed <= fleets; ++seed) sweep_fleet(scenario, seed, tally);
  const double micros = static_cast<double>(std::clock() - start) * 1e6 / CLOCKS_PER_SEC;
  std::ranges::sort(tally.naming_times);
  std::println("{:<44} {:9.4f} {:9.4f} {:>9} {:6.0f}% {:6.0f} {:5.0f} {:8.2f} {:8.2f} {:6.0f}", name,
               256 * tally.condemned / tally.healthy, 256 * tally.misplaced / tally.healthy,
               std::format("{}/{}", tally.found, tally.bad), 100 * tally.uplink_found / tally.behind_uplink,
               tally.naming_times[fleets / 2], tally.naming_times.back(), tally.requests / tally.idle,
               tally.sessions / tally.idle, micros / tally.idle);
}

}  // namespace
}  // namespace dmaready

int main(int count, char** arguments) try {
  using namespace dmaready;
  const auto fleets = count > 1 ? parse_number<std::uint32_t>(arguments[1]).value() : 100;
  std::print(
      "Assumed: a request takes {} s, a meeting {} s, and one that fails {} s; {} flows over {} spines.\n",
      SimulatedRail::kAskTime.count(), SimulatedRail::kPassTime.count(), SimulatedRail::kFailTime.count(),
      SimulatedRail::kFlows, SimulatedRail::kSpines);
  std::println("{:<44} {:>19} {:>9} {:>7} {:>12} {:>24}", "", "healthy, per 256", "cut ports", "behind",
               "all named, s", "for one idle port");
  std::println("{:<44} {:>9} {:>9} {:>9} {:>7} {:>6} {:>5} {:>8} {:>8} {:>6}", "", "node", "fabric", "found",
               "uplink", "median", "worst", "requests", "meetings", "CPU us");
  for (const bool leaves : {false, true}) {
    const auto named = [leaves](std::string_view name) {
      return std::format("{}{}", name, leaves ? ", --leaf" : "");
    };
    const SimulatedRail::Shape shape{.nodes = 256, .knows_leaves = leaves};
    report(named("256 nodes, half busy"), {shape, 0.5}, fleets);
    report(named("256 nodes, half busy, first start"), {shape, 0.5, true}, fleets);
    report(named("256 nodes, idle"), {shape}, fleets);
    report(named("256 nodes, idle, first start"), {shape, 0, true}, fleets);
    report(named("256 nodes, idle, first start, by order"), {{256, 16, leaves, true}, 0, true}, fleets);
    report(named("256 nodes, idle, pings answered"), {shape, 0, false, SimulatedRail::Fault::slow}, fleets);
    report(named("5,000 nodes, idle"), {{.nodes = 5000, .knows_leaves = leaves}}, std::max(1U, fleets / 20));
  }
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
