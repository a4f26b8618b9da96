#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "probes/nic/nics.h"
#include "probes/nic/port_link.h"
#include "probes/topology/node_memory.h"
#include "probes/topology/options.h"

namespace dmaready {

// A port of a network card, whether or not its RDMA device is here.
struct CardPort {
  NicPort id;                      // of the physical function, even where a virtual one stands for it
  const PciDevice* pci = nullptr;  // none for a software device
  const Nic* nic = nullptr;        // none without an RDMA device
  const Port* port = nullptr;      // set with `nic`
  PortLink link;
  const RailMemory* remembered = nullptr;
  bool in_pod = false;    // its RDMA device or its interface is in another network namespace
  bool bonded = false;    // it has no RDMA device because another port's serves their bond
  bool excluded = false;  // by the operator
  bool declared = false;  // by --rails

  bool is_active() const { return port != nullptr && port->active; }
  // Zero if it is down, or if the measurement cannot be trusted.
  double get_rate() const;
  // The same, but zero too where the measurement may be the kernel's fallback.
  double get_confirmed_rate() const;
  double get_best_rate() const;
  std::string get_interface_name() const;
  // As a pair shows it.
  NicPort get_display_port() const { return nic != nullptr ? nic->get_port(id.number) : id; }
};

// Like cards are those of one kind.
struct CardKind {
  std::string model;  // empty for a software device
  bool roce = true;
  std::size_t ports = 0;

  auto operator<=>(const CardKind&) const = default;
};

// The functions in one slot, or a software device.
struct Card {
  CardKind kind;
  const PciDevice* pci = nullptr;
  double bytes_per_second = 0;  // of its own PCIe link at best; 0 if unknown
  std::vector<CardPort> ports;
  bool is_share = false;  // a virtual function beside its parent, which is used only where it is named

  bool has_rdma() const;
};

// The devices that one pass found, the excluded ones too. Its parts point into each other.
struct Hardware {
  std::vector<Gpu> gpus;
  std::vector<Nic> nics;
  std::vector<PciDevice> network;  // every network function on the bus
  std::vector<Card> cards;
  Inventory inventory;  // a copy, less what is excluded
  VerbsNodes verbs_nodes;
  std::set<PciAddress> off_the_bus;  // still listed, but their configuration space is all ones
  std::map<PciAddress, Problem> unresponsive_gpus;
  std::map<int, std::vector<int>> numa_costs;  // from each GPU's node to every node
  std::optional<Error> bus_error;
  std::optional<Error> nic_error;
  bool booting = false;  // drivers and ports may still be coming up

  Hardware(const HostRoot& root, const ScanOptions& options, const NodeMemory& memory);
  Hardware(const Hardware&) = delete;
  Hardware& operator=(const Hardware&) = delete;

  // The status of a fault that time may cure.
  Status downgrade_while_booting(Status status) const { return booting ? Status::unknown : status; }

  const Gpu* find_gpu(PciAddress address) const;
  const Card& get_card(const CardPort& port) const;
  std::vector<const CardPort*> list_ports() const;
  std::set<PciAddress> list_card_addresses() const;  // of their functions
};

}  // namespace dmaready
