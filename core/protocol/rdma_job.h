#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/base/clock.h"
#include "core/base/names.h"
#include "core/model/rdma.h"

namespace dmaready {

enum class RdmaOperation { write, read };
DMAREADY_NAMES(RdmaOperation, "write", "read")

// How queue pairs are addressed. What is not set is chosen by the worker.
struct RdmaAddressing {
  std::optional<int> gid_index;
  std::optional<std::uint16_t> pkey;
  std::optional<int> traffic_class;
};

// The two ends of a run between nodes do the same. Where one must choose or go first, the leader does.
enum class RdmaEnd { leader, follower };
DMAREADY_NAMES(RdmaEnd, "leader", "follower")

// A test on one port. The defaults are the scheduled test.
struct RdmaJob {
  static constexpr const char* kName = "rdma";

  std::string nic;
  int port = 1;
  int numa_node = -1;

  // None for a loopback. Otherwise the worker needs a partner, whose job must ask for the same traffic. It
  // then uses the first of its GPU modes that registers, and goes both ways unless `directions` has just one
  // of to_peer and from_peer.
  std::optional<RdmaEnd> end;
  bool with_perftest = false;  // the other end is ib_write_bw or ib_read_bw, whose client is the leader

  std::vector<RdmaMode> modes = {RdmaMode::host, RdmaMode::dmabuf, RdmaMode::peermem};
  std::vector<RdmaDirection> directions = {RdmaDirection::to_gpu,
                                           RdmaDirection::from_gpu};  // of the GPU modes
  RdmaOperation operation = RdmaOperation::write;
  std::vector<std::uint64_t> sizes = {1 << 20};  // of a message; each gets its own observations
  int queue_pairs = 2;
  int depth = 128;

  // With neither of these, a measurement ends when its rate is stable.
  std::uint64_t iterations = 0;  // for each queue pair
  Seconds duration{};
  bool latency = false;  // one message at a time; needs iterations

  RdmaAddressing addressing;
  int mtu = 0;  // 0 for the port's
};

// The half of the RDMA test that a GPU with no NIC can do: it exports some of its memory as a dma-buf.
struct ExportJob {
  static constexpr const char* kName = "export";
};

void to_json(nlohmann::json& out, const RdmaJob& job);
void from_json(const nlohmann::json& in, RdmaJob& job);

}  // namespace dmaready
