#pragma once

// What a client of bench rdma asks of a dmaready server, and its answer: a line of JSON each.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/protocol/rdma_job.h"
#include "daemon/transfers/rdma/rail_match.h"

namespace dmaready {

// The server lets no run last longer.
inline constexpr Seconds kMaxServedRun{3600};

struct BenchRequest {
  RdmaJob job;  // from the client's point of view, and without its devices
  std::string hostname;
  std::string boot_id;
  std::vector<RailDescription> rails;
  std::vector<std::size_t> runs;  // the rail of each; a rail has one for each GPU to be tested on it
  bool named_nic = false;
  std::string server_nic;
  int acceptance_rounds = 0;
  std::set<std::string> claimed;  // a server on the same node leaves these locks to the client
};

struct BenchOffer {
  std::string refusal;  // if not empty, nothing runs
  std::string hostname;
  bool same_node = false;
  bool narrowed = false;           // to some of its rails, by a flag
  std::vector<std::string> ports;  // for each of the runs, its own; empty if it has none on that rail
};

std::string encode(const BenchRequest& request);
std::string encode(const BenchOffer& offer);
// Text is made short and printable. A request past the server's limits is an error that names the limit.
Result<BenchRequest> decode_bench_request(std::string_view line);
Result<BenchOffer> decode_bench_offer(std::string_view line);

}  // namespace dmaready
