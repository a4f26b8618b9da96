#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/names.h"
#include "core/base/result.h"
#include "core/model/finding.h"

namespace dmaready {

enum class GpuVendor { amd, nvidia };
DMAREADY_NAMES(GpuVendor, "amd", "nvidia")

enum class Distance { same_switch, host_bridge, numa, cross_numa, unknown };
DMAREADY_NAMES(Distance, "switch", "host_bridge", "numa", "cross_numa", "unknown")

// Named values whose change matters, such as {"firmware", "22.41.1000"}. One that cannot be read is absent.
using Properties = std::map<std::string, std::string>;

struct KernelProperties {
  std::string release;
  Tristate p2pdma = Tristate::unknown;
  Tristate move_notify = Tristate::unknown;
  std::string source;  // the host path that answered; empty if none did
  bool p2pdma_unsafe = false;

  // Both features together.
  Tristate get_dmabuf_support() const;
};

struct PciDevice {
  PciAddress address;
  std::string path;  // resolved, under /sys/devices
  std::uint16_t vendor_id = 0;
  std::uint16_t device_id = 0;
  int numa_node = -1;               // -1 is unknown
  std::string driver;               // empty when none is bound
  std::string root_bus;             // "pci0000:00"
  std::vector<PciAddress> bridges;  // from the root port down to the parent
  bool virtual_function = false;

  // The PCI ids, as "1002:74a1".
  std::string get_model() const;
};

// The nearest thing that two devices share.
Distance compute_distance_between(const PciDevice& one, const PciDevice& other);

// What a technician finds a card by. Each is empty if the host does not tell.
struct Nameplate {
  std::string slot;
  std::string serial;

  bool operator==(const Nameplate&) const = default;
};

// One KFD node: a whole AMD GPU, or a partition of one.
struct Partition {
  std::uint64_t kfd_id = 0;  // gpu_id; 0 if unreadable
  int render_minor = -1;
  bool supports_ais = false;  // capability bit 0x40
};

struct Gpu {
  PciDevice pci;
  GpuVendor vendor = GpuVendor::amd;
  bool has_driver = false;
  std::vector<Partition> partitions;
  std::string selector;   // shows this GPU alone in ROCR_ or CUDA_VISIBLE_DEVICES; empty if unknown
  Properties versions;    // driver, firmware, partition mode: a change voids results
  Properties conditions;  // device nodes and `modules`: a change queues a retest
  Properties modules;     // the versions of optional kernel modules on its path
  std::size_t index = 0;  // in order of address, counting the excluded GPUs too
  Nameplate nameplate;
};

struct Port {
  int number = 0;
  bool active = false;
  std::string state;  // "DOWN"; empty if unreadable
  bool roce = false;
  double bytes_per_second = 0;  // 0 if unknown
  std::string interface;        // "ens1f0np0"; empty if it has none here
  std::optional<int> mtu;       // of a RoCE port's interface
};

struct Nic {
  std::string name;
  std::string path;              // resolved, under /sys
  std::optional<PciDevice> pci;  // none for a software device
  std::vector<Port> ports;
  Properties versions;    // driver, firmware
  Properties conditions;  // port state and rate, GIDs, device node
  Nameplate nameplate;

  NicPort get_port(int number) const {
    return {pci ? std::optional(pci->address) : std::nullopt, name, number};
  }
};

// A GPU and one of its rails.
struct Pair {
  PciAddress gpu;
  NicPort port;
  Distance distance = Distance::unknown;
  // What the pair should carry; none for a NIC without a PCI parent.
  std::optional<double> expected_bytes_per_second;
  // The most that its port and links can carry as they now are; a link that is only saving power does not
  // count.
  std::optional<double> capacity_bytes_per_second;

  bool operator==(const Pair&) const = default;
};

// What is present, less what the operator excluded. GPUs are in order of address, NICs of name.
struct Inventory {
  std::vector<Gpu> gpus;
  std::vector<Nic> nics;

  const Gpu* find_gpu(PciAddress address) const;
  const Nic* find_nic(std::string_view name) const;
  const Port* find_port(const NicPort& port) const;
};

// The GPU with this PCI address, or this index. Anything else is an error that lists them.
Result<const Gpu*> select_gpu(const Inventory& inventory, std::string_view id);

// A state of the hardware in which a test cannot run, or must not count. It is the test's result while it
// lasts; one that is merely `skipped` leaves the last result standing.
struct FailedPrecondition {
  enum class Part { gpu, network };

  Part part = Part::gpu;          // one in the network leaves alone the tests that use no NIC
  std::optional<PciAddress> gpu;  // with neither this nor a port, it concerns the node
  std::optional<NicPort> port;
  Problem problem;
  bool spares_gpus = false;  // it fails the node, but says nothing against the GPUs that are here

  // A port that is slow or flaps fails whatever a test finds, but can still be measured.
  bool stops_tests() const {
    return problem.reason != Reason::port_slow && problem.reason != Reason::port_flapping;
  }
  Finding to_finding(Check check) const {
    Finding finding(Subject{check, gpu, port}, problem);
    finding.spares_gpus = spares_gpus;
    return finding;
  }
};

}  // namespace dmaready
