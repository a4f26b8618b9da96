#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/clock.h"
#include "core/model/counter.h"
#include "core/model/finding.h"
#include "core/model/inventory.h"
#include "probes/storage/mount_points.h"
#include "probes/topology/node_memory.h"
#include "probes/topology/options.h"
#include "probes/watch.h"

namespace dmaready {

class CounterReader;
class HostRoot;
class KernelSymbols;

// One pass over the host.
struct HostScan {
  std::string boot_id;
  std::string hostname;
  KernelProperties kernel;
  Inventory inventory;
  std::vector<Pair> pairs;  // each GPU with each of its rails; a rail stays listed while it is dead or away
  Findings findings;        // of the kernel, topology and platform checks that were asked for
  std::vector<FailedPrecondition> failed_preconditions;  // whichever checks were asked for
  Findings suspects;  // worth saying only of a transfer that is slow or fails
  std::vector<HostCounter> counters;
  std::optional<std::uint64_t>
      memory_allowance;  // host memory that workers may use together; none if unlimited
  MountPoints mounts;

  NodeMemory memory;               // to give to the next pass
  bool different_machine = false;  // the memory given was another machine's, and was dropped
  Watch watch;
};

// Reads the host; opens no device and changes nothing. Not thread-safe; blocks while a driver does.
class HostScanner {
 public:
  explicit HostScanner(ScanOptions options);
  ~HostScanner();

  HostScan scan_host(const HostRoot& root, const NodeMemory& memory = {},
                     ClockReading now = ClockReading::now());

 private:
  ScanOptions options_;
  std::unique_ptr<KernelSymbols> symbols_;  // slow to read, so kept between passes
  std::unique_ptr<CounterReader> counters_;
};

// Whether a GPU or a rail has come, gone or changed state since the scan. Cheap enough to ask twice a
// second.
bool has_changed(const HostRoot& root, const HostScan& scan);

}  // namespace dmaready
