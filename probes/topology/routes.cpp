#include "probes/topology/routes.h"

#include <algorithm>
#include <format>
#include <functional>
#include <tuple>

#include "probes/topology/pairing.h"
#include "probes/topology/preconditions.h"
#include "probes/topology/rail_cards.h"
#include "probes/topology/remember.h"

namespace dmaready {
namespace {

// The named port, by its present or its remembered name. Port 0 asks for the best one.
const CardPort* find_named_port(const Hardware& hardware, const NamedPair& named) {
  auto ports = hardware.list_ports();
  std::erase_if(ports, [&](const CardPort* port) {
    return port->excluded || (port->id.name != named.nic && port->get_display_port().name != named.nic) ||
           (named.port != 0 && port->id.number != named.port);
  });
  if (ports.empty()) return nullptr;
  return std::ranges::max(ports, {}, [](const CardPort* port) {
    return std::tuple(port->remembered != nullptr, port->is_active(), port->get_rate());
  });
}

class Router {
 public:
  Router(const HostRoot& root, const Hardware& hardware, const ScanOptions& options, const NodeMemory& memory)
      : root_(root), hardware_(hardware), options_(options), memory_(memory) {}

  Topology find(Uptime now) {
    if (!hardware_.nic_error) layout_ = find_layout(hardware_, options_);
    if (memory_.take_as_found && options_.rails.empty()) skip_spare_cards();
    apply_named_pairs();
    losses_ = find_losses(root_, hardware_, options_, memory_, layout_.rails);
    if (hardware_.bus_error)
      return {{}, find_node_failed_preconditions(hardware_, options_, memory_, losses_, {}), memory_};

    if (!losses_.rails.empty()) keep_remembered_pairs();
    if (!hardware_.nic_error) evaluate_siblings();
    if (!hardware_.nics.empty()) find_absent_declared_rails();
    std::erase_if(layout_.rails, [&](const Rail& rail) { return options_.excludes(rail.gpu->pci.address); });
    const RailStates states = evaluate_rails(hardware_, options_, memory_, layout_.rails, losses_, now);
    for (const Rail& rail : layout_.rails) add_route(rail, states.at(rail.port));
    for (const RailMemory* rail : losses_.rails) add_lost_rail(*rail);
    for (const Gpu& gpu : hardware_.gpus) add_if_without_route(gpu);

    std::ranges::sort(topology_.routes, {}, &Route::make_pair_subject);
    for (const Route& route : topology_.routes) {
      if (route.problem)
        topology_.failed_preconditions.push_back({FailedPrecondition::Part::network, route.gpu->pci.address,
                                                  route.make_pair_subject().port, *route.problem});
    }
    const auto of_node =
        find_node_failed_preconditions(hardware_, options_, memory_, losses_, topology_.failed_preconditions);
    topology_.failed_preconditions.insert(topology_.failed_preconditions.begin(), of_node.begin(),
                                          of_node.end());
    topology_.memory = update_node_memory(root_, hardware_, options_, memory_, losses_, states);
    topology_.memory.accepted.merge(accepted_);
    return std::move(topology_);
  }

 private:
  // Where GPUs share their rails, the operator's consent makes a spare of a card that is down beside one.
  void skip_spare_cards() {
    std::vector<Rail> working = layout_.rails;
    std::erase_if(working, [](const Rail& rail) { return !rail.port->is_active() && !rail.port->in_pod; });
    std::set<const Card*> cards;
    for (const Rail& rail : working) cards.insert(&hardware_.get_card(*rail.port));
    if (hardware_.booting || is_three_quarters(cards.size(), hardware_.gpus.size())) return;
    for (Rail& rail : layout_.rails) {
      if (rail.port->nic == nullptr || std::ranges::contains(working, rail.gpu, &Rail::gpu) ||
          std::ranges::count(layout_.rails, rail.gpu, &Rail::gpu) > 1)
        continue;
      const auto cost = [&](const Rail& one) {
        return compute_cost_between(hardware_, *rail.gpu, hardware_.get_card(*one.port));
      };
      const auto shared = std::ranges::find(working, cost(rail), cost);
      if (shared != working.end()) rail.port = shared->port;
    }
  }

  void find_absent_declared_rails() {
    const auto ports = hardware_.list_ports();
    // A card that has been in a pod since the first start has no name to find it by.
    auto nameless = std::ranges::count_if(ports, [](const CardPort* port) {
      return port->in_pod && !port->declared && (port->id.name.empty() || port->get_interface_name().empty());
    });
    for (const std::string& name : options_.rails) {
      const auto is_here = [&](const CardPort* port) {
        return matches_port(name, port->id, port->get_interface_name()) ||
               matches_port(name, port->get_display_port(), "");
      };
      const auto was_here = [&](const RailMemory* rail) {
        return matches_port(name, rail->port, rail->interface);
      };
      if (has_wildcard(name) || std::ranges::contains(options_.excluded, name) ||
          std::ranges::any_of(ports, is_here) || std::ranges::any_of(losses_.rails, was_here) ||
          std::ranges::any_of(losses_.excluded_rails, was_here) || nameless-- > 0)
        continue;
      topology_.failed_preconditions.push_back(
          {FailedPrecondition::Part::network,
           std::nullopt,
           std::nullopt,
           {hardware_.downgrade_while_booting(Status::fail), Reason::device_missing,
            std::format("{} is named by --rails, but there is no such RDMA port", name),
            "Read dmesg for why the card or its RDMA device is missing, or correct --rails."}});
    }
  }

  // The card whose own link at least half of the rails of this kind match or better.
  const Card& find_typical_card(const CardKind& kind) const {
    std::set<const Card*> like;
    for (const Rail& rail : layout_.rails) {
      if (const Card& card = hardware_.get_card(*rail.port); card.kind == kind) like.insert(&card);
    }
    CardList widest_first(like.begin(), like.end());
    std::ranges::sort(widest_first, std::greater(), &Card::bytes_per_second);
    return *widest_first[(widest_first.size() - 1) / 2];
  }

  void apply_named_pairs() {
    for (const NamedPair& named : options_.pairs) {
      const Gpu* gpu = hardware_.find_gpu(named.gpu);
      const CardPort* port = find_named_port(hardware_, named);
      // A card in a pod, or one that is still starting, has no name to find it by.
      std::erase_if(layout_.rails, [&](const Rail& rail) {
        return rail.gpu == gpu &&
               (port != nullptr || !rail.port->id.name.empty() || !(rail.port->in_pod || hardware_.booting));
      });
      if (gpu != nullptr && port != nullptr) layout_.rails.push_back({gpu, port});
    }
  }

  // With a card gone the others would be dealt afresh, and something would stand in for it.
  void keep_remembered_pairs() {
    std::erase_if(layout_.rails, [&](const Rail& rail) {
      const PciAddress gpu = rail.gpu->pci.address;
      return options_.find_pair(gpu) == nullptr &&
             std::ranges::any_of(losses_.rails,
                                 [&](const RailMemory* lost) { return lost->gpus.contains(gpu); });
    });
    for (const CardPort* port : hardware_.list_ports()) {
      if (port->remembered == nullptr || port->excluded || port->bonded ||
          (!options_.rails.empty() && !port->declared))
        continue;
      GpuList gpus;
      for (const PciAddress address : port->remembered->gpus) {
        if (const Gpu* gpu = hardware_.find_gpu(address);
            gpu != nullptr && options_.find_pair(address) == nullptr)
          gpus.push_back(gpu);
      }
      if (gpus.empty()) continue;
      std::erase_if(layout_.rails, [&](const Rail& rail) {
        return rail.port == port && options_.find_pair(rail.gpu->pci.address) == nullptr;
      });
      for (const Gpu* gpu : gpus) layout_.rails.push_back({gpu, port});
      std::erase(losses_.rails, port->remembered);
    }
  }

  bool is_accepted(PciAddress address) {
    if (!memory_.take_as_found && !memory_.accepted.contains(address)) return false;
    accepted_.insert(address);
    return true;
  }

  bool lacks_an_excluded_card(const Gpu& gpu) const {
    CardList cards;
    for (const Card& card : hardware_.cards) {
      if (std::ranges::any_of(card.ports,
                              [](const CardPort& port) { return port.nic != nullptr || port.excluded; }))
        cards.push_back(&card);
    }
    const auto is_excluded = [](const Card* card) {
      return std::ranges::any_of(card->ports, &CardPort::excluded);
    };
    return std::ranges::any_of(find_nearest_cards(hardware_, gpu, cards),
                               [&](const Card* card) {
                                 return is_excluded(card) &&
                                        (shares_a_switch(gpu, *card) || !has_switch_rails());
                               }) ||
           std::ranges::any_of(losses_.excluded_rails,
                               [&](const RailMemory* rail) { return rail->gpus.contains(gpu.pci.address); });
  }

  bool has_switch_rails() const {
    return std::ranges::contains(layout_.rails, Distance::same_switch, &Rail::get_distance);
  }

  // Where memory has found the gap, it names it better.
  void evaluate_siblings() {
    const Status status = hardware_.downgrade_while_booting(Status::fail);
    for (const Gpu* gpu : layout_.short_of_rails) {
      const PciAddress address = gpu->pci.address;
      if (options_.excludes(address) || options_.find_pair(address) != nullptr ||
          lacks_an_excluded_card(*gpu) || is_accepted(address))
        continue;
      const auto is_lost_here = [&](const RailMemory* rail) {
        return std::ranges::contains(find_nearest_unpaired_gpus(*rail), gpu);
      };
      if (std::ranges::any_of(losses_.rails, is_lost_here)) continue;
      std::erase_if(layout_.rails, [&](const Rail& rail) { return rail.gpu == gpu; });
      topology_.routes.push_back(
          {.gpu = gpu,
           .problem =
               Problem(status, Reason::device_missing,
                       std::format("{} lacks a network card of its own, which the other GPUs have", address),
                       kRepairOrForgetFix)});
    }
    if (!losses_.gpus.empty() || !losses_.excluded_gpus.empty() || options_.expected_gpus > 0) return;
    for (const Card* card : layout_.without_gpu) {
      if (is_accepted(card->pci->address)) continue;
      topology_.failed_preconditions.push_back(
          {FailedPrecondition::Part::network,
           std::nullopt,
           card->ports[0].get_display_port(),
           {status, Reason::device_missing,
            std::format("the card {} has no GPU beside it, as its like cards have; {} GPUs were found",
                        card->pci->address, hardware_.gpus.size()),
            kRepairOrForgetFix}});
      topology_.failed_preconditions.back().spares_gpus = true;
    }
  }

  // The GPUs that a lost rail served, and those that are no nearer to any card and so may be left short
  // instead.
  GpuList find_nearest_unpaired_gpus(const RailMemory& rail) const {
    GpuList gpus;
    for (const PciAddress address : rail.gpus) {
      const Gpu* loser = hardware_.find_gpu(address);
      for (const Gpu& gpu : hardware_.gpus) {
        if (loser != nullptr &&
            (&gpu == loser || compute_distance_between(gpu.pci, loser->pci) <= rail.distance))
          gpus.push_back(&gpu);
      }
    }
    return gpus;
  }

  void add_route(const Rail& rail, const RailState& state) {
    Route route{rail.gpu, rail.port,
                Pair{rail.gpu->pci.address, rail.port->get_display_port(), rail.get_distance()},
                state.problem, PciPath::from_gpu(root_, rail.gpu->pci)};
    if (rail.port->pci != nullptr) {
      route.card_path = PciPath::from_card(root_, *rail.port->pci);
      const double rate = rail.port->get_rate() > 0 ? rail.port->get_rate() : state.proper_bytes_per_second;
      set_bandwidths(*route.pair, state.proper_bytes_per_second, rate, route.gpu_path, route.card_path);
      // A card that offers less than its like cards has been capped, and should carry what they do.
      const Card& card = hardware_.get_card(*rail.port);
      if (const Card& usual = find_typical_card(card.kind); usual.bytes_per_second > card.bytes_per_second) {
        Pair proper;
        set_bandwidths(proper, state.proper_bytes_per_second, rate, route.gpu_path,
                       PciPath::from_card(root_, *usual.pci));
        route.pair->expected_bytes_per_second = proper.expected_bytes_per_second;
      }
    }
    topology_.routes.push_back(std::move(route));
  }

  void add_lost_rail(const RailMemory& rail) {
    NicPort port = rail.port;
    const std::string what = port.card ? std::format("{} ({})", port.get_label(), *port.card) : port.name;
    const bool is_taken = std::ranges::any_of(hardware_.nics, [&](const Nic& nic) {
      return nic.name == port.name && !nic.get_port(0).is_same_device(port);
    });
    if (is_taken) port.name.clear();
    const bool is_here = port.card && hardware_.list_card_addresses().contains(*port.card);
    const char* change =
        is_here ? "the card there is now a lesser one, has another link layer or has no such port"
                : "is gone";
    const Problem problem =
        hardware_.nic_error
            ? Problem(Status::unknown, Reason::topology_unreadable, hardware_.nic_error->message)
            : Problem(hardware_.downgrade_while_booting(Status::fail), Reason::device_missing,
                      std::format("{} was a rail of this node, and {}", what, change), kRepairOrForgetFix);
    bool has_gpu = false;
    for (const PciAddress address : rail.gpus) {
      const Gpu* gpu = hardware_.find_gpu(address);
      if (gpu == nullptr || options_.excludes(address) || options_.find_pair(address) != nullptr) continue;
      topology_.routes.push_back(
          {.gpu = gpu, .pair = Pair{address, port, rail.distance}, .problem = problem});
      has_gpu = true;
    }
    if (has_gpu) return;
    const bool went_with_gpus = !rail.gpus.empty() && std::ranges::all_of(rail.gpus, [&](PciAddress gpu) {
      return std::ranges::contains(losses_.gpus, gpu, &GpuMemory::address);
    });
    topology_.failed_preconditions.push_back(
        {FailedPrecondition::Part::network, std::nullopt, port, problem, went_with_gpus});
  }

  void add_if_without_route(const Gpu& gpu) {
    if (options_.excludes(gpu.pci.address) || std::ranges::contains(topology_.routes, &gpu, &Route::gpu))
      return;
    Route& route =
        topology_.routes.emplace_back(Route{.gpu = &gpu, .gpu_path = PciPath::from_gpu(root_, gpu.pci)});
    const Status status = hardware_.downgrade_while_booting(Status::fail);
    if (const NamedPair* named = options_.find_pair(gpu.pci.address);
        named != nullptr && !hardware_.nic_error) {
      route.problem = {status, Reason::device_missing,
                       hardware_.inventory.find_nic(named->nic) != nullptr
                           ? std::format("{} has no port {}, which --pair names", named->nic, named->port)
                           : std::format("{}, which --pair names, is absent or excluded", named->nic)};
    } else if (!hardware_.inventory.nics.empty()) {
      route.problem = {
          status, Reason::no_rdma_nic,
          options_.rails.empty() ? "no RDMA port is left for this GPU" : "--rails matches no RDMA port",
          "Mend the rails that other findings name, or correct --rails."};
    }
  }

  const HostRoot& root_;
  const Hardware& hardware_;
  const ScanOptions& options_;
  const NodeMemory& memory_;
  Layout layout_;
  MissingDevices losses_;
  std::set<PciAddress> accepted_;
  Topology topology_;
};

}  // namespace

Topology find_topology(const HostRoot& root, const Hardware& hardware, const ScanOptions& options,
                       const NodeMemory& memory, Uptime now) {
  return Router(root, hardware, options, memory).find(now);
}

}  // namespace dmaready
