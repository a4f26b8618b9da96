#pragma once

#include <chrono>
#include <expected>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>

#include "daemon/http/client.h"

namespace dmaready {

// The refusals that we act on. A status may have any other value too.
enum class ApiStatus : unsigned {
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  conflict = 409,
  invalid = 422,
  too_many_requests = 429
};

struct ApiError {
  std::string message;
  std::optional<ApiStatus> status;  // none if no usable answer came

  // By RBAC or an admission rule, so asking again will not help.
  bool is_denial() const {
    return status == ApiStatus::bad_request || status == ApiStatus::forbidden || status == ApiStatus::invalid;
  }
};

template <class T = void>
using ApiResult = std::expected<T, ApiError>;

// The Kubernetes API server. Not thread-safe.
class ApiServer {
 public:
  // The server that KUBERNETES_SERVICE_HOST and _PORT name. It connects on first use. The token is read for
  // every request and the CA for every connection, since the kubelet replaces both.
  static Result<ApiServer> make_in_cluster(const std::filesystem::path& service_account_dir);

  // The body of a successful response. Blocks until then, a timeout or a stop request. Before
  // get_retry_time() it repeats the last refusal, and sends nothing.
  ApiResult<std::string> send(HttpCall call, const std::stop_token& stop);

  // The end of the pause that a busy server asked for.
  std::chrono::steady_clock::time_point get_retry_time() const { return quiet_until_; }

 private:
  ApiServer(const TcpServer& server, std::filesystem::path token_file)
      : authority_(server.get_authority()), token_file_(std::move(token_file)), client_(server) {}

  std::string authority_;
  std::filesystem::path token_file_;
  HttpClient client_;
  std::chrono::steady_clock::time_point quiet_until_;
  ApiError last_refusal_;
};

}  // namespace dmaready
