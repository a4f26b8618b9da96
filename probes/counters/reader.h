#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;
struct PortLink;

// What a rise in a counter means.
enum class IncreaseKind {
  nothing,  // a job or a dead peer can raise it, so it is only published
  storm,    // a warning, if there are enough in an hour
  failure,
  flap,
};

struct CounterReading {
  std::string_view name;  // the same on every driver
  IncreaseKind rise = IncreaseKind::nothing;
  std::uint64_t storm = 0;  // how many in an hour make one
  std::uint64_t value = 0;
  std::string file;
  bool zero_at_boot = false;  // RAS counts are not: the GPU may keep them
  bool of_link = false;       // a network link, which makes errors while it trains
  std::string member{};       // of the port's bond, if the counter is a member's
};
using CounterReadings = std::vector<CounterReading>;

// How often a port has found a packet missing, on the way out or in; 0 if it does not count that.
std::uint64_t read_sequence_errors(const HostRoot& root, const std::string& nic, int port);

// Reads the counters that exist. It opens no file that clears itself or that wakes a GPU.
class CounterReader {
 public:
  void begin_pass(Uptime now) { now_ = now; }

  CounterReadings read_port_counters(const HostRoot& root, const Nic& nic, int port, const PortLink& link);
  CounterReadings read_gpu_counters(const HostRoot& root, const Gpu& gpu);
  // PCIe's own, of a device or a bridge.
  CounterReadings read_function_counters(const HostRoot& root, const std::string& directory);

 private:
  // A read can be a firmware command, and one that is refused can log a kernel error each time.
  struct ReadBackoff {
    Uptime until;
    Seconds length{};
  };

  // The number after each label, or the whole file for an empty one. Nothing unless the first is there.
  std::optional<std::vector<std::uint64_t>> read(const HostRoot& root, const std::string& file,
                                                 const std::vector<std::string_view>& labels = {""});

  Uptime now_;
  std::map<std::string, ReadBackoff> resting_;
};

}  // namespace dmaready
