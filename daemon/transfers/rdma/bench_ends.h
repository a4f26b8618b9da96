#pragma once

// bench rdma between two nodes, or between two ports of one.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/plan/bench.h"
#include "daemon/transfers/rdma/bench_runs.h"
#include "daemon/transfers/rdma/bench_socket.h"

namespace dmaready {

// What the flags of one end ask for.
struct BenchEnd {
  RdmaJob job;  // a dmaready client's traffic replaces a server's
  RdmaChoice choice;
  std::string host;  // of the server, or the address that it listens on
  std::uint16_t tcp_port = kPerftestPort;
  std::string server_nic;
  int acceptance_rounds = 0;  // if not 0, it meets only another acceptance run
};

// These connect, and agree what is to run. An error is bad usage.
Result<BenchSession> start_session_as_client(const BenchContext& context, const BenchEnd& end);
Result<BenchSession> start_session_as_server(const BenchContext& context, const BenchEnd& end);

}  // namespace dmaready
