#pragma once

// What the workers at two ends tell each other. Both send a Hello, and from then on a Turn at each step.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/rdma/peer/endpoint.h"
#include "benchmarks/rdma/traffic.h"
#include "core/base/result.h"

namespace dmaready {

inline constexpr std::uint32_t kMaxFlowLabel = (1 << 20) - 1;

struct Hello {
  std::uint64_t traffic = 0;  // a digest of what the job asks for, and of this protocol's version
  RdmaEnd end = RdmaEnd::leader;
  Endpoint endpoint;
  std::vector<std::uint32_t> queue_pairs;
  std::uint32_t first_packet = 0;
  RemoteRegion probes;  // takes the small writes

  // The leader's are used.
  std::vector<std::uint32_t> flow_labels;
  std::uint64_t seed = 0;
};

// What one end found wrong between the two. It names ends by their addresses, so both can report it.
struct PathFault {
  Reason reason = Reason::no_answer;
  std::string message;
};

enum class FlowState { pending, passed, failed };
DMAREADY_NAMES(FlowState, "pending", "passed", "failed")

// Each step uses the parts that it needs.
struct PeerStatus {
  std::optional<PathFault> fault;
  std::vector<FlowState> flows;
  std::optional<RemoteRegion> region;
  bool on_gpu = false;
  std::uint64_t message_bytes = 0;
  std::optional<TrafficResult> timed;
  bool more = false;
  std::uint64_t sequence_errors = 0;
};

// Printable ASCII.
std::string encode(const Hello& hello);
std::string encode(const PeerStatus& turn);

// They refuse any value that verbs or a report could not take, and make text short and printable.
Result<Hello> decode_hello(std::string_view text);
Result<PeerStatus> decode_turn(std::string_view text);

}  // namespace dmaready
