#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/model/inventory.h"
#include "probes/host/machine.h"

namespace dmaready {

struct GpuMemory {
  PciAddress address;
  std::string model;  // empty if unknown
  std::uint64_t vram_bytes = 0;
  std::string boot_id;  // of the last boot in which it was here

  bool operator==(const GpuMemory&) const = default;
};

// A rail that has been seen to work.
struct RailMemory {
  NicPort port;
  std::string interface;
  std::string model;  // empty if unknown
  std::optional<bool> roce;
  Distance distance = Distance::unknown;  // to its nearest GPU
  std::set<PciAddress> gpus;
  double best_bytes_per_second = 0;
  bool was_level = false;  // with all its like rails, so a few of them growing faster is no fault of its own
  double excused_up_to = 0;          // the rate of its like rails when the operator took it as it was
  bool lost_link = false;            // since it was last up in this boot; setting it down does not hide that
  std::optional<Uptime> down_since;  // while its interface is in a pod

  bool operator==(const RailMemory&) const = default;
};

// The value from which a counter's rises are measured.
struct CounterMemory {
  std::uint64_t value = 0;
  Uptime at;
  std::uint64_t alarming_rise = 0;
  std::optional<Uptime> alarm_at;

  bool operator==(const CounterMemory&) const = default;
};

struct FlapMemory {
  std::uint64_t total = 0;
  std::vector<Uptime> latest;

  bool operator==(const FlapMemory&) const = default;
};

struct PortMemory {
  bool was_up = false;
  bool excused = true;  // at the last pass, a boot, an administrator or a pod could have taken its link down
  bool in_pod = false;
  std::optional<Uptime> handover_at;  // when it last entered or left a pod
  std::uint64_t handover_flaps = 0;   // how many that has excused
  // The state and the counters mostly show the same flaps, so they are kept apart.
  FlapMemory seen;
  FlapMemory counted;

  bool operator==(const PortMemory&) const = default;
};

// A serial is slow to read, and cannot be read at all once its card has died.
struct NameplateMemory {
  Nameplate nameplate;
  std::string read_under;  // the boot, model and driver at the time; empty once the device has been away

  bool operator==(const NameplateMemory&) const = default;
};

// What earlier passes learnt about the node. The daemon stores it.
struct NodeMemory {
  MachineId machine;
  std::vector<GpuMemory> gpus;
  std::vector<RailMemory> rails;
  std::set<PciAddress> cards;     // every network card, when no rail was missing
  std::set<PciAddress> accepted;  // GPUs and cards that are unlike their siblings with the operator's consent
  bool take_as_found = false;     // the next pass gives that consent

  std::map<std::string, NameplateMemory> nameplates;  // by PCI address

  // These last for one boot.
  std::string boot_id;
  bool saw_reboot = false;  // the node was known before this boot
  std::map<std::string, CounterMemory> counters;
  std::map<std::string, PortMemory> ports;
  std::map<std::string, std::string> failures;  // what a device's counters showed

  void begin_boot(std::string id);

  // What `dmaready forget` leaves.
  static NodeMemory make_reset() { return {.take_as_found = true}; }

  bool operator==(const NodeMemory&) const = default;
};

void to_json(nlohmann::json& out, const NodeMemory& memory);
// Never throws: it skips what it cannot read, and keeps the rest.
void from_json(const nlohmann::json& in, NodeMemory& memory);
// The same for the "memory" of a state file of version 1.
NodeMemory migrate_node_memory(const nlohmann::json& in);

}  // namespace dmaready
