#include "probes/counters/errors.h"

#include <algorithm>
#include <format>

#include "probes/counters/increases.h"
#include "probes/pci/pci.h"

namespace dmaready {
namespace {

// What one device's counters say. Several routes may pass through it.
struct DeviceVerdict {
  std::vector<Problem> problems;
  std::vector<Problem> suspects;
};

// The most flaps that any counter shows since the last pass, by bond member; the port's own have no name.
using Flaps = std::map<std::string, std::uint64_t>;

class ErrorFinder {
 public:
  ErrorFinder(const HostRoot& root, const Hardware& hardware, CounterReader& reader, NodeMemory& memory,
              Uptime now)
      : root_(root), hardware_(hardware), reader_(reader), memory_(memory), now_(now) {}

  void add_gpu(const Route& route) {
    const Subject gpu = route.make_gpu_subject();
    const std::string address = route.gpu->pci.address.to_string();
    DeviceVerdict own;
    evaluate(reader_.read_gpu_counters(root_, *route.gpu), gpu, address, "gpu " + address, own);
    report(own, gpu);
    for (const std::string& directory : get_pci_chain(route.gpu->pci))
      report(evaluate_function(directory, gpu), gpu);
  }

  void add_rail(const Route& route) {
    const CardPort& rail = *route.rail;
    const Subject port{.port = route.pair->port};
    report(evaluate_port(rail, port), route.make_pair_subject());
    if (rail.pci == nullptr) return;
    const auto chain = get_pci_chain(*rail.pci);
    for (std::size_t index = get_shared_bridges(route.gpu->pci, *rail.pci); index < chain.size(); ++index)
      report(evaluate_function(chain[index], port), route.make_pair_subject());
  }

  DeviceErrors take_errors() { return std::move(errors_); }

 private:
  const DeviceVerdict& evaluate_function(const std::string& directory, const Subject& first_user) {
    const std::string address(get_last_component(directory));
    const auto [verdict, is_new] = verdicts_.try_emplace(address);
    if (is_new)
      evaluate(reader_.read_function_counters(root_, directory), first_user, address, address,
               verdict->second);
    return verdict->second;
  }

  const DeviceVerdict& evaluate_port(const CardPort& rail, const Subject& subject) {
    const std::string device = rail.id.card ? rail.id.card->to_string() : "";
    const std::string key = std::format("{} port {}", rail.id.card ? device : rail.id.name, rail.id.number);
    const auto [verdict, is_new] = verdicts_.try_emplace(key);
    if (!is_new) return verdict->second;

    const auto readings = rail.nic != nullptr
                              ? reader_.read_port_counters(root_, *rail.nic, rail.id.number, rail.link)
                              : CounterReadings();
    Flaps flaps = evaluate(readings, subject, device, key, verdict->second);
    const std::uint64_t counted_flaps = flaps[""];
    PortMemory& port = memory_.ports[key];
    const bool down = rail.port != nullptr && !rail.is_active() && !rail.port->state.empty();
    const bool handover = track_handover(
        port, rail.in_pod, std::max<std::uint64_t>(counted_flaps, port.was_up && down ? 1 : 0), now_);
    const bool excused = hardware_.booting || handover || rail.link.set_down || rail.nic == nullptr;
    apply_port_state(port, rail.is_active(), down, excused, counted_flaps, now_);
    errors_.counters.push_back({subject, device, "flaps", std::max(port.seen.total, port.counted.total)});
    if (is_flapping(port, now_)) {
      verdict->second.problems.emplace_back(
          Status::fail, Reason::port_flapping,
          std::format("{} has lost its link at least three times in the last hour",
                      rail.get_display_port().get_label()));
    }
    for (const auto& [member, count] : flaps) {
      if (member.empty()) continue;
      PortMemory& link = memory_.ports[std::format("{} {}", key, member)];
      apply_port_state(link, false, false, excused, count, now_);
      if (!is_flapping(link, now_)) continue;
      verdict->second.problems.emplace_back(
          Status::warn, Reason::port_flapping,
          std::format("{} of {} has lost its link at least three times in the last hour", member,
                      get_last_component(rail.link.bond)));
    }
    return verdict->second;
  }

  // What a reading's rise is measured from; nothing if from the reading itself.
  std::optional<CounterMemory> find_baseline(const std::string& name, const CounterReading& reading) const {
    const auto stored = memory_.counters.find(name);
    if (stored == memory_.counters.end()) {
      const bool from_zero =
          reading.rise == IncreaseKind::failure && reading.zero_at_boot && memory_.saw_reboot;
      return from_zero ? std::optional(CounterMemory{.at = now_}) : std::nullopt;
    }
    const bool is_training = hardware_.booting && reading.of_link && reading.rise == IncreaseKind::storm;
    return is_training && stored->second.value != reading.value ? std::nullopt
                                                                : std::optional(stored->second);
  }

  Flaps evaluate(const CounterReadings& readings, const Subject& subject, const std::string& device,
                 const std::string& key, DeviceVerdict& verdict) {
    std::map<std::string_view, std::uint64_t> totals;
    Flaps flaps;
    for (const CounterReading& reading : readings) {
      totals[reading.name] += reading.value;
      if (reading.rise == IncreaseKind::nothing) continue;
      std::string name = std::format("{} {} {}", key, reading.name, get_last_component(reading.file));
      if (!reading.member.empty()) name += " " + reading.member;
      auto counter = find_baseline(name, reading);
      const std::uint64_t rise = apply_reading(counter, reading, now_);
      if (reading.rise == IncreaseKind::flap) flaps[reading.member] = std::max(flaps[reading.member], rise);
      if (const auto alarm = find_alarm(*counter, reading)) {
        if (reading.rise == IncreaseKind::failure) memory_.failures[key] = alarm->message;
        if (reading.rise == IncreaseKind::storm) verdict.problems.push_back(*alarm);
      } else if (reading.rise != IncreaseKind::flap &&
                 reading.value >= std::max<std::uint64_t>(reading.storm, 1)) {
        verdict.suspects.emplace_back(
            Status::warn, Reason::past_errors,
            std::format("{} in {} is {}", reading.name, reading.file, reading.value));
      }
      memory_.counters[name] = *counter;
    }
    // It stands even while its counter cannot be read.
    if (const auto failure = memory_.failures.find(key); failure != memory_.failures.end())
      verdict.problems.emplace_back(Status::fail, Reason::uncorrectable_error, failure->second);
    for (const auto& [name, value] : totals)
      errors_.counters.push_back({subject, device, std::string(name), value});
    return flaps;
  }

  void report(const DeviceVerdict& verdict, const Subject& subject) {
    for (const Problem& problem : verdict.problems) {
      if (problem.status == Status::fail) {
        errors_.failed_preconditions.push_back(
            {subject.port ? FailedPrecondition::Part::network : FailedPrecondition::Part::gpu, subject.gpu,
             subject.port, problem});
      } else {
        errors_.warnings.emplace_back(subject, problem);
      }
    }
    for (const Problem& problem : verdict.suspects) errors_.suspects.emplace_back(subject, problem);
  }

  const HostRoot& root_;
  const Hardware& hardware_;
  CounterReader& reader_;
  NodeMemory& memory_;
  Uptime now_;
  std::map<std::string, DeviceVerdict> verdicts_;
  DeviceErrors errors_;
};

}  // namespace

DeviceErrors find_device_errors(const HostRoot& root, const Hardware& hardware,
                                const std::vector<Route>& routes, CounterReader& reader, NodeMemory& memory,
                                Uptime now) {
  reader.begin_pass(now);
  ErrorFinder finder(root, hardware, reader, memory, now);
  const Gpu* last = nullptr;
  for (const Route& route : routes) {
    if (std::exchange(last, route.gpu) != route.gpu) finder.add_gpu(route);
    if (route.rail != nullptr) finder.add_rail(route);
  }
  return finder.take_errors();
}

}  // namespace dmaready
