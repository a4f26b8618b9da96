#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>

#include "core/base/result.h"

namespace dmaready {

struct UnixServer {
  std::string path;
};

struct TcpServer {
  std::string host;  // a name, or an address with no brackets
  std::string port;
  std::optional<std::filesystem::path> ca_file;  // with one, TLS; it is read for each connection

  // host:port, as in a URL.
  std::string get_authority() const;
};

struct HttpCall {
  std::string method;
  std::string target;
  std::string content_type;
  std::string body;
  std::string bearer_token;
  // For each of connecting, sending and receiving. Without one, only a stop request ends the wait.
  std::optional<std::chrono::seconds> timeout = std::chrono::seconds(20);
};

struct HttpResponse {
  unsigned status = 0;
  std::string body;
  std::string retry_after;  // the header, if there was one

  bool has_succeeded() const { return status / 100 == 2; }
};

// Talks to one server. It connects on first use, and keeps the connection. Not thread-safe.
class HttpClient {
 public:
  using Server = std::variant<UnixServer, TcpServer>;

  explicit HttpClient(Server server);
  HttpClient(HttpClient&&) noexcept;
  ~HttpClient();

  // Blocks until the response, a timeout or a stop request. An error means that no response came; its code is
  // ETIMEDOUT for a timeout.
  Result<HttpResponse> send(const HttpCall& call, const std::stop_token& stop = {});

 private:
  class Connection;

  Result<HttpResponse> try_request(const HttpCall& call, const std::stop_token& stop);

  Server server_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace dmaready
