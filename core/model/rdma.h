#pragma once

// The words and measurements of the RDMA test.

#include <cstdint>
#include <optional>

#include <nlohmann/json_fwd.hpp>

#include "core/base/clock.h"
#include "core/base/names.h"

namespace dmaready {

enum class RdmaMode { dmabuf, peermem, host };
DMAREADY_NAMES(RdmaMode, "dmabuf", "peermem", "host")

// `loopback` is host memory to host memory. The last two are between nodes, in any mode.
enum class RdmaDirection { to_gpu, from_gpu, loopback, to_peer, from_peer };
DMAREADY_NAMES(RdmaDirection, "to_gpu", "from_gpu", "loopback", "to_peer", "from_peer")

// One queue pair between two nodes. Its flow label picks its path through the switches.
struct Flow {
  std::uint32_t label = 0;
  bool passed = false;

  bool operator==(const Flow&) const = default;
};
void to_json(nlohmann::json& out, const Flow& flow);
void from_json(const nlohmann::json& in, Flow& flow);

// Whose fault a failure between two nodes was shown to be.
enum class Blame { node, fabric, path, undetermined };
DMAREADY_NAMES(Blame, "node", "fabric", "path", "undetermined")

struct RdmaDetails {
  std::uint64_t message_bytes = 0;
  std::uint64_t iterations = 0;
  int queue_pairs = 0;
  int depth = 0;
  int mtu_bytes = 0;
  std::optional<int> gid_index;
  std::optional<int> preferred_gid_index;  // set if that one, which jobs would use, did not loop back
  std::optional<std::uint16_t> pkey;
  std::optional<int> traffic_class;
  std::optional<std::uint64_t> verified_bytes;
  // The most that the GPU's own link can carry, read while the GPU was awake.
  std::optional<double> gpu_link_bytes_per_second;

  // Of a bandwidth run.
  std::optional<int> depth_used;
  std::optional<double> messages_per_second;
  std::optional<double> peak_bytes_per_second;
  std::optional<double> spread;
  std::optional<std::uint64_t> windows;

  // Of a latency run.
  std::optional<Seconds> latency_min;
  std::optional<Seconds> latency_median;
  std::optional<Seconds> latency_mean;
  std::optional<Seconds> latency_p99;
  std::optional<Seconds> latency_max;

  bool operator==(const RdmaDetails&) const = default;
};

void to_json(nlohmann::json& out, const RdmaDetails& figures);
void from_json(const nlohmann::json& in, RdmaDetails& figures);

}  // namespace dmaready
