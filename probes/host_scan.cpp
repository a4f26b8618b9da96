#include "probes/host_scan.h"

#include <algorithm>

#include "probes/checks/checks.h"
#include "probes/host/cgroup.h"
#include "probes/host/host_root.h"
#include "probes/kernel/kernel_symbols.h"
#include "probes/topology/nameplates.h"

namespace dmaready {
namespace {

// What still holds of the memory, on this machine and in this boot.
NodeMemory restore_memory(const HostRoot& root, NodeMemory memory, HostScan& scan) {
  MachineId machine = read_machine_id(root);
  scan.different_machine = are_different_machines(machine, memory.machine);
  if (scan.different_machine) memory = {};
  machine.merge(memory.machine);
  memory.machine = std::move(machine);
  if (memory.boot_id != scan.boot_id && !scan.boot_id.empty()) memory.begin_boot(scan.boot_id);
  return memory;
}

// Two with the same devices and reason would be one series in the metrics.
void add_failed_precondition(std::vector<FailedPrecondition>& failed_preconditions,
                             const FailedPrecondition& added) {
  const auto same = std::ranges::find_if(failed_preconditions, [&](const FailedPrecondition& one) {
    return one.part == added.part && one.gpu == added.gpu && one.port == added.port &&
           one.problem.reason == added.problem.reason;
  });
  if (same == failed_preconditions.end()) {
    failed_preconditions.push_back(added);
  } else {
    same->problem.message += "; " + added.problem.message;
  }
}

}  // namespace

HostScanner::HostScanner(ScanOptions options)
    : options_(std::move(options)),
      symbols_(std::make_unique<KernelSymbols>(options_.read_kallsyms)),
      counters_(std::make_unique<CounterReader>()) {
  std::erase(options_.excluded, "");
}

HostScanner::~HostScanner() = default;

HostScan HostScanner::scan_host(const HostRoot& root, const NodeMemory& memory, ClockReading now) {
  HostScan scan{.boot_id = root.read_value("/proc/sys/kernel/random/boot_id").value_or(""),
                .hostname = root.read_value("/proc/sys/kernel/hostname").value_or("")};
  const NodeMemory known = restore_memory(root, memory, scan);
  const KernelReading kernel = read_kernel(root, *symbols_);
  const Hardware hardware(root, options_, known);
  Topology topology = find_topology(root, hardware, options_, known, now.uptime);
  const DeviceErrors errors =
      find_device_errors(root, hardware, topology.routes, *counters_, topology.memory, now.uptime);

  scan.inventory = hardware.inventory;
  topology.memory.nameplates = known.nameplates;
  add_nameplates(root, hardware, scan.inventory, topology.memory);
  name_missing_devices(topology.failed_preconditions, topology.memory);

  for (const Route& route : topology.routes) {
    if (route.pair) scan.pairs.push_back(*route.pair);
  }
  scan.failed_preconditions = topology.failed_preconditions;
  for (const FailedPrecondition& failed_precondition : errors.failed_preconditions)
    add_failed_precondition(scan.failed_preconditions, failed_precondition);
  const Readings readings{root,     options_,        known,  kernel,
                          hardware, topology.routes, errors, scan.failed_preconditions};
  scan.findings = run_checks(readings, options_.checks);
  scan.suspects = find_suspects(readings);
  scan.watch = Watch(root, hardware, topology);
  scan.memory_allowance = compute_memory_allowance(HostRoot("/"));
  scan.mounts = MountPoints(root);
  scan.kernel = kernel.facts;
  scan.counters = errors.counters;
  scan.memory = std::move(topology.memory);
  return scan;
}

bool has_changed(const HostRoot& root, const HostScan& scan) { return scan.watch.has_changed(root); }

}  // namespace dmaready
