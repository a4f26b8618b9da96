#pragma once

// The TCP connection of bench rdma. It opens as perftest's does, with a version each way, and a dmaready puts
// its name after the number.

#include <cstdint>
#include <string>

#include "core/base/descriptor.h"
#include "core/base/result.h"

namespace dmaready {

inline constexpr std::uint16_t kPerftestPort = 18515;

enum class BenchProgram { dmaready, other_dmaready, perftest };
Result<BenchProgram> decode_bench_version(std::string_view record);

struct BenchConnection {
  Descriptor socket;
  BenchProgram program;
  std::string host;
  std::uint16_t port;  // the server's
};

// Keeps trying for a while if nothing listens yet, so that both ends can be started at once.
Result<BenchConnection> connect_to_bench(const std::string& host, std::uint16_t port);

// Listens until one client has come; a connection that is none, such as a port scan's, is dropped. An empty
// address means all. It logs where it waits.
Result<BenchConnection> await_bench_client(const std::string& address, std::uint16_t port);

}  // namespace dmaready
