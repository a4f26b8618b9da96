#include "probes/topology/rail_state.h"

#include <algorithm>
#include <format>
#include <functional>

#include "probes/host/modules.h"

namespace dmaready {
namespace {

// A link takes a while to come up after a CNI plugin has moved it.
constexpr Seconds kPodLinkGrace{60};

class RailEvaluator {
 public:
  RailEvaluator(const Hardware& hardware, const ScanOptions& options, const NodeMemory& memory,
                const MissingDevices& losses, Uptime now)
      : hardware_(hardware), options_(options), memory_(memory), losses_(losses), now_(now) {}

  // `like_rates` are the best rates of this rail and the others of its kind, the highest first.
  RailState evaluate(const CardPort& port, const std::vector<double>& like_rates) const {
    const RailMemory* past = losses_.find_rail_memory(port);
    RailMemory rail = past != nullptr ? *past : RailMemory();
    rail.port = port.id;
    rail.interface = port.get_interface_name();
    rail.model = hardware_.get_card(port).kind.model;
    if (port.port != nullptr) rail.roce = port.port->roce;
    rail.best_bytes_per_second = std::max(rail.best_bytes_per_second, port.get_confirmed_rate());
    rail.gpus.clear();
    rail.distance = Distance::unknown;

    RailState state{.problem = find_link_problem(port, rail)};
    const auto [proper, source] = compute_expected_rate(rail, like_rates);
    state.proper_bytes_per_second = proper;
    const bool is_slow =
        options_.rail_bytes_per_second ? port.get_rate() < proper : 2 * port.get_rate() <= proper;
    if (!state.problem && port.get_rate() > 0 && is_slow) {
      state.problem = {hardware_.downgrade_while_booting(Status::fail), Reason::port_slow,
                       std::format("{} runs at {}, but {} {}", port.get_display_port().get_label(),
                                   format_port_rate(port.get_rate()), source, format_port_rate(proper))};
    }
    if (past != nullptr || port.is_active() || port.in_pod) state.memory = rail;
    return state;
  }

 private:
  std::pair<double, std::string_view> compute_expected_rate(RailMemory& rail,
                                                            const std::vector<double>& like_rates) const {
    const double own = rail.best_bytes_per_second;
    if (!hardware_.booting && like_rates.back() > 0 && 2 * own > like_rates.front()) rail.was_level = true;
    if (memory_.take_as_found && own > 0) rail.excused_up_to = like_rates.front();
    if (options_.rail_bytes_per_second) return {*options_.rail_bytes_per_second, "--rail-rate is"};

    // A quarter of the rails show what the rest should do. Once they have been level, it takes most of them.
    const auto known =
        static_cast<std::size_t>(std::ranges::count_if(like_rates, [](double rate) { return rate > 0; }));
    const double like = known == 0 ? 0 : like_rates[rail.was_level ? known / 2 : (known - 1) / 4];
    if (like > own && like > rail.excused_up_to) return {like, "its like rails run at"};
    return {own, "it has run at"};
  }

  std::optional<Problem> find_link_problem(const CardPort& port, RailMemory& rail) const {
    if (hardware_.nic_error)
      return Problem(Status::unknown, Reason::topology_unreadable, hardware_.nic_error->message);
    if (port.pci != nullptr && hardware_.off_the_bus.contains(port.pci->address)) {
      return Problem(Status::fail, Reason::device_missing,
                     std::format("{} is off the bus: /sys/bus/pci/devices/{}/config reads as all ones",
                                 port.get_display_port().get_label(), port.pci->address));
    }
    if (port.nic == nullptr) {
      if (!port.in_pod)
        return explain_no_rdma_device(hardware_, *port.pci, hardware_.downgrade_while_booting(Status::fail),
                                      hardware_.booting ? Reason::no_rdma_nic : Reason::device_missing);
      return Problem(Status::skipped, Reason::nic_in_use,
                     std::format("the RDMA device of {} has been handed to a pod or a virtual machine",
                                 port.pci->address));
    }
    Problem in_pod(
        Status::skipped, Reason::nic_in_use,
        std::format("the interface of {}, or of its virtual functions, is in another network namespace",
                    port.nic->name));
    if (port.is_active() || port.port->state.empty()) {
      rail.down_since.reset();
      rail.lost_link = rail.lost_link && !port.is_active();
      return port.in_pod ? std::optional(in_pod) : std::nullopt;
    }

    std::string evidence = std::format("/sys/class/infiniband/{}/ports/{}/state is {}", port.nic->name,
                                       port.port->number, port.port->state);
    if (!port.in_pod) rail.down_since.reset();
    if (port.in_pod && !rail.down_since) rail.down_since = now_;
    if (port.in_pod && !rail.lost_link && now_ - *rail.down_since < kPodLinkGrace) return in_pod;
    if (port.link.set_down && !rail.lost_link) {
      const std::string interface = port.get_interface_name();
      return Problem(Status::skipped, Reason::port_disabled,
                     std::format("{}, because {} has been set down", evidence,
                                 interface.empty() ? "its interface" : interface));
    }
    if (port.link.set_down) evidence += "; it had lost its link before it was set down";
    rail.lost_link = rail.lost_link || !hardware_.booting;
    return Problem(hardware_.downgrade_while_booting(Status::fail), Reason::port_down, evidence);
  }

  const Hardware& hardware_;
  const ScanOptions& options_;
  const NodeMemory& memory_;
  const MissingDevices& losses_;
  Uptime now_;
};

}  // namespace

Problem explain_no_rdma_device(const Hardware& hardware, const PciDevice& card, Status status,
                               Reason reason) {
  if (is_slingshot(card)) {
    return {
        Status::unsupported, Reason::no_rdma_nic,
        std::format("{} is an HPE Slingshot NIC, which works through libfabric and has no verbs device",
                    card.address),
        "Test it with HPE's own tools, such as cxi_gpu_loopback_bw, and leave gpu_rdma out of --require."};
  }
  const std::string_view module = get_rdma_module(card.driver);
  const std::string evidence =
      std::format("the card {} ({}, {}) has no RDMA device{}", card.address, card.get_model(),
                  card.driver.empty() ? "no driver" : card.driver, hardware.booting ? " yet" : "");
  return {status, reason, evidence,
          std::format("Check that {} is loaded and that RDMA is on in the card's firmware, and read dmesg "
                      "for why it stopped.",
                      module.empty() ? "its RDMA driver" : module)};
}

RailStates evaluate_rails(const Hardware& hardware, const ScanOptions& options, const NodeMemory& memory,
                          const std::vector<Rail>& rails, const MissingDevices& losses, Uptime now) {
  std::map<CardKind, std::set<const CardPort*>> kinds;
  for (const Rail& rail : rails) kinds[hardware.get_card(*rail.port).kind].insert(rail.port);

  const RailEvaluator judge(hardware, options, memory, losses, now);
  RailStates states;
  for (const auto& [kind, ports] : kinds) {
    std::vector<double> rates;
    for (const CardPort* port : ports)
      rates.push_back(port->get_rate() == port->get_confirmed_rate() ? port->get_best_rate() : 0);
    std::ranges::sort(rates, std::greater());
    for (const CardPort* port : ports) states[port] = judge.evaluate(*port, rates);
  }
  for (const Rail& rail : rails) {
    auto& remembered = states[rail.port].memory;
    if (!remembered) continue;
    remembered->gpus.insert(rail.gpu->pci.address);
    remembered->distance = std::min(remembered->distance, rail.get_distance());
  }
  return states;
}

}  // namespace dmaready
