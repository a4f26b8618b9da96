#pragma once

// What is kept of each daemon's report: a few kilobytes, with all outside text made printable.

#include <optional>
#include <string>
#include <vector>

#include "daemon/fleet/read/remote_report.h"

namespace dmaready::fleet {

// Worst first.
enum class NodeState { not_ready, unreachable, untested, busy, ready };
DMAREADY_NAMES(NodeState, "not_ready", "unreachable", "untested", "busy", "ready")

// `held` is a pass that stands while a job has the GPU; `slow` is an outlier.
enum class RailState { fail, slow, warn, untested, busy, held, pass };
DMAREADY_NAMES(RailState, "fail", "slow", "warn", "untested", "busy", "held", "pass")

struct BandwidthSample {
  std::string series;  // such as "dmabuf to_gpu"
  double gigabytes_per_second = 0;
};

// One kind of test on one rail.
struct RailResult {
  RailState state = RailState::untested;
  double gigabytes_per_second = 0;  // of the best mode, in its slower direction; 0 if none
  std::vector<BandwidthSample> figures;
};

// A GPU and one of its ports. A device that is missing keeps its place.
struct Rail {
  std::string gpu;
  std::string nic;
  int port = 0;
  std::string leaf;
  std::string hardware;  // rails are compared only where this is equal
  RailResult loopback;
  std::optional<RailResult> fabric;
};

struct NodeProblem {
  std::string reason;
  Status status = Status::unknown;
  bool decisive = false;  // it is why the node is in its state
  std::optional<std::size_t> rail;
  std::string device;
  std::string leaf;
  std::string message;
  std::string fix;
};

struct Node {
  std::string name;
  std::string address;
  NodeState state = NodeState::unreachable;
  std::string hardware;     // nodes are compared only where this is equal
  Properties facts;         // versions, MTUs and counts
  std::vector<Rail> rails;  // in order of PCI address
  std::vector<BandwidthSample> storage;
  std::vector<NodeProblem> problems;

  // Puts it in this state for this cause. A node that is not ready stays so.
  void mark_blocked(NodeState held, NodeProblem cause);
  bool has_rail(RailState wanted) const;
};

Node summarize(const RemoteReport& report);
NodeProblem make_problem(const RemoteReport& report, const RemoteFinding& finding,
                         const std::vector<Rail>& rails);

// No if any node is not ready; otherwise unknown unless all are ready.
Tristate get_verdict(const std::vector<Node>& nodes);

// Outside text as it is kept.
std::string sanitize_for_display(std::string_view text);

// "gpu9" comes before "gpu10".
bool is_name_less(const std::string& one, const std::string& other);

}  // namespace dmaready::fleet
