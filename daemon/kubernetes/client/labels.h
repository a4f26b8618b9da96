#pragma once

// What we say about a node, whichever way it gets there.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/verdict/report.h"

namespace dmaready {

// Keys have no prefix.
using Labels = std::map<std::string, std::string>;

inline constexpr const char* kReadyLabel = "ready";
inline constexpr const char* kReadyGpusLabel = "ready-gpus";
// Not a result: it outlasts faults and reboots, so that a pod which selects it is never turned out.
inline constexpr const char* kCapableLabel = "gpu-rdma-capable";

// The prefix may be shared with other programs, so only these names are ever changed.
bool is_our_label(std::string_view name);

// The GpuRdmaReady condition, less its times.
struct ConditionText {
  Tristate status = Tristate::unknown;
  std::string reason;
  std::string message;

  bool operator==(const ConditionText&) const = default;
};

enum class GpuPresence {
  none,
  in_doubt,  // the bus has not been read, or all that it should have are gone
  present
};

struct GpuStates {
  GpuPresence presence = GpuPresence::in_doubt;
  std::set<PciAddress> not_ready;  // those that are gone too
  bool any_ready = false;
  bool some_missing = false;                     // perhaps with no known address
  std::map<PciAddress, std::size_t> partitions;  // of each GPU that is here

  bool operator==(const GpuStates&) const = default;
};

struct DesiredState {
  std::string node;
  std::string boot_id;
  Labels labels;
  ConditionText condition;
  GpuStates gpus;

  bool operator==(const DesiredState&) const = default;
};

DesiredState get_desired_state(const Report& report);

// `wanted`, but with the bandwidth of `published` unless it moved by more than both 10% and 1 GB/s.
Labels apply_hysteresis(Labels wanted, const Labels& published);

// "ready=true, gpu-rdma removed"; empty if they are equal.
std::string describe_label_changes(const Labels& before, const Labels& after);

}  // namespace dmaready
