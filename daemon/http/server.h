#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>

#include "daemon/config/settings.h"
#include "daemon/http/routes.h"

namespace dmaready {

inline constexpr std::size_t kMaxHeaderBytes = 8 << 10;
inline constexpr std::size_t kMaxBodyBytes = 4 << 10;
inline constexpr std::size_t kMaxConnections = 256;  // for each listener; the longest idle makes room
inline constexpr std::chrono::seconds kMaxSilence{10};

// Serves the API on the thread that calls run(). It does nothing that can block.
class HttpServer {
 public:
  // From now on SIGTERM and SIGINT end run(), and SIGHUP is only logged.
  HttpServer();
  ~HttpServer();

  // Returns the address that it got, as host:port.
  Result<std::string> listen(const ListenAddress& address);

  // Only this user can open the control socket, and anyone the status socket. Each replaces whatever is at
  // its path.
  Result<> listen_locally(const std::filesystem::path& path, Origin socket);

  // There is a new publication, for which a request may be waiting. Thread-safe.
  void notify();

  void run(const Routes& routes);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace dmaready
