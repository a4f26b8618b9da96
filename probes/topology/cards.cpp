#include "probes/topology/cards.h"

#include <algorithm>

#include "probes/host/host_root.h"
#include "probes/pci/pci.h"
#include "probes/pci/pci_link.h"

namespace dmaready {
namespace {

bool has_gid(const CardPort& port) { return port.link.gids && !port.link.gids->empty(); }

class CardFinder {
 public:
  CardFinder(const HostRoot& root, std::vector<Nic>& nics, const std::vector<PciDevice>& network,
             const ScanOptions& options, const NodeMemory& memory)
      : root_(root), nics_(nics), network_(network), options_(options), memory_(memory) {}

  std::vector<Card> find() {
    for (const PciDevice& function : network_) functions_.emplace(function.address, &function);
    for (const Nic& nic : nics_) {
      if (nic.pci && !functions_.contains(nic.pci->address)) functions_[nic.pci->address] = &*nic.pci;
    }
    for (const auto& [address, function] : functions_) {
      if (!get_parent(*function)) add_function(*function);
    }
    for (Nic& nic : nics_) {
      const bool is_share = nic.pci && get_parent(*nic.pci) && is_named(nic) && !stand_ins_.contains(&nic);
      if (is_share || !nic.pci)
        cards_.push_back(
            {.pci = nic.pci ? &*nic.pci : nullptr, .ports = get_ports(nic), .is_share = is_share});
    }
    std::erase_if(cards_, [](const Card& card) { return card.ports.empty(); });
    for (Card& card : cards_) describe(card);
    for (Card& card : cards_) infer_card_kind(card);
    return std::move(cards_);
  }

 private:
  // The function that this one is a share of, if that is visible. A subfunction has its parent's address.
  std::optional<PciAddress> get_parent(const PciDevice& function) const {
    if (!function.virtual_function) return std::nullopt;
    const PciAddress parent = get_physical_function(root_, function).value_or(function.address);
    const auto found = functions_.find(parent);
    return found != functions_.end() && found->second != &function &&
                   (parent != function.address || !found->second->virtual_function)
               ? std::optional(parent)
               : std::nullopt;
  }

  bool is_named(const Nic& nic) const {
    return std::ranges::contains(options_.pairs, nic.name, &NamedPair::nic) ||
           std::ranges::contains(options_.rails, nic.name) ||
           std::ranges::contains(options_.rails, nic.pci->address, &PciAddress::parse);
  }

  std::vector<CardPort> get_ports(Nic& nic) const {
    std::vector<CardPort> ports;
    for (Port& port : nic.ports) {
      PortLink link = read_port_link(root_, nic, port);
      if (link.bytes_per_second > 0) port.bytes_per_second = link.bytes_per_second;
      // An InfiniBand port's interface only names it: the MTU and the state there are IPoIB's.
      port.interface = get_last_component(
          port.roce || !nic.pci ? link.interface : get_interface(root_, *nic.pci, port.number));
      if (!link.interface.empty()) port.mtu = root_.read_number<int>(link.interface + "/mtu");
      const bool in_pod = link.in_pod;
      ports.push_back({.id = nic.get_port(port.number),
                       .pci = nic.pci ? &*nic.pci : nullptr,
                       .nic = &nic,
                       .port = &port,
                       .link = std::move(link),
                       .in_pod = in_pod});
    }
    return ports;
  }

  CardPort make_port_without_device(const PciDevice& function) const {
    CardPort port{.id = {function.address, "", 1}, .pci = &function};
    port.link.interface = get_interface(root_, function, 1);
    port.link.bond = get_bond(root_, port.link.interface);
    port.in_pod = has_rdma_device_moved(root_, function) || function.driver == "vfio-pci";
    return port;
  }

  // In switchdev mode, or with RoCE off on the parent, only the function's shares can send.
  void select_virtual_function(CardPort& port) {
    for (Nic& nic : nics_) {
      if (!nic.pci || get_parent(*nic.pci) != port.id.card) continue;
      for (CardPort& share : get_ports(nic)) {
        if (!share.is_active() || share.in_pod || !has_gid(share) ||
            options_.excludes(share.id, share.get_interface_name()))
          continue;
        share.id = port.id;
        port = std::move(share);
        stand_ins_.insert(&nic);
        return;
      }
    }
    port.in_pod = std::ranges::any_of(network_, [&](const PciDevice& function) {
      return get_parent(function) == port.id.card && port.nic != nullptr &&
             (has_rdma_device_moved(root_, function) ||
              (root_.exists(function.path + "/net") && get_interface(root_, function, 1).empty()));
    });
  }

  void add_function(const PciDevice& function) {
    std::vector<CardPort> ports;
    for (Nic& nic : nics_) {
      if (nic.pci && nic.pci->address == function.address && !get_parent(*nic.pci))
        ports.append_range(get_ports(nic));
    }
    if (ports.empty()) ports.push_back(make_port_without_device(function));
    for (CardPort& port : ports) {
      if (!port.in_pod && !has_gid(port) && (port.nic == nullptr || port.is_active()))
        select_virtual_function(port);
    }
    if (cards_.empty() || cards_.back().pci->address.get_card() != function.address.get_card())
      cards_.push_back({.pci = &function});
    cards_.back().ports.append_range(ports);
  }

  void restore_port_memory(CardPort& port, const std::string& model) const {
    const auto rail = std::ranges::find(memory_.rails, port.id, &RailMemory::port);
    if (rail == memory_.rails.end() || (!rail->model.empty() && rail->model != model)) return;
    if (port.port != nullptr && rail->roce.value_or(port.port->roce) != port.port->roce) return;
    port.remembered = &*rail;
    // When a card dies, the next one may be given its name.
    if (port.id.name.empty() && !std::ranges::contains(nics_, rail->port.name, &Nic::name))
      port.id.name = rail->port.name;
  }

  void describe(Card& card) const {
    card.kind = {card.pci != nullptr ? card.pci->get_model() : "", true, card.ports.size()};
    if (card.pci != nullptr)
      card.bytes_per_second = compute_payload_bytes_per_second(read_max_link_rate(root_, card.pci->path));
    // The card's first port decides.
    for (auto port = card.ports.rbegin(); port != card.ports.rend(); ++port) {
      restore_port_memory(*port, card.kind.model);
      if (port->port != nullptr) card.kind.roce = port->port->roce;
      const std::string interface = port->get_interface_name();
      port->excluded = options_.excludes(port->id, interface);
      port->declared =
          options_.declares(port->id, interface) || options_.declares(port->get_display_port(), interface);
      port->bonded = port->nic == nullptr && !port->link.bond.empty() && card.has_rdma();
    }
  }

  // Only an RDMA device shows a card's link layer and ports, so a card without one is taken to be like its
  // closest match.
  void infer_card_kind(Card& card) const {
    const auto has_device = [](const Card& one) {
      return std::ranges::any_of(one.ports, [](const CardPort& port) { return port.nic != nullptr; });
    };
    if (has_device(card)) return;
    const auto functions = [](const Card& one) {
      return std::pair(one.ports.front().id.card->function, one.ports.back().id.card->function);
    };
    const auto class_of = [&](const Card& one) { return root_.read_value(one.pci->path + "/class"); };
    const RailMemory* remembered = card.ports[0].remembered;
    if (remembered != nullptr) card.kind.roce = remembered->roce.value_or(true);
    for (const Card& like : cards_) {
      if (!has_device(like) || like.is_share || like.kind.model != card.kind.model ||
          functions(like) != functions(card))
        continue;
      if (remembered != nullptr && remembered->roce.value_or(like.kind.roce) != like.kind.roce) continue;
      card.kind = like.kind;
      if (class_of(like) == class_of(card)) return;
    }
  }

  const HostRoot& root_;
  std::vector<Nic>& nics_;
  const std::vector<PciDevice>& network_;
  const ScanOptions& options_;
  const NodeMemory& memory_;
  std::map<PciAddress, const PciDevice*> functions_;
  std::set<const Nic*> stand_ins_;
  std::vector<Card> cards_;
};

}  // namespace

std::vector<Card> find_cards(const HostRoot& root, std::vector<Nic>& nics,
                             const std::vector<PciDevice>& network, const ScanOptions& options,
                             const NodeMemory& memory) {
  return CardFinder(root, nics, network, options, memory).find();
}

}  // namespace dmaready
