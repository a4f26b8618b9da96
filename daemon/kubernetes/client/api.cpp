#include "daemon/kubernetes/client/api.h"

#include <algorithm>
#include <cstdlib>
#include <expected>
#include <format>

#include "core/base/text.h"
#include "daemon/config/text_file.h"
#include "daemon/kubernetes/client/objects.h"

namespace dmaready {
namespace {

std::chrono::seconds parse_retry_after(const HttpResponse& response) {
  // Any longer, and the clean-up job could take a waiting daemon for dead.
  constexpr std::uint64_t kMaxSeconds = 60;
  const bool throttled = static_cast<ApiStatus>(response.status) == ApiStatus::too_many_requests;
  const auto asked = parse_number<std::uint64_t>(response.retry_after).value_or(throttled ? 1 : 0);
  return std::chrono::seconds(std::min(asked, kMaxSeconds));
}

}  // namespace

Result<ApiServer> ApiServer::make_in_cluster(const std::filesystem::path& service_account_dir) {
  const char* const host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* const port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr || *host == 0) {
    return make_error(
        "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must name the API server, as in a pod");
  }
  if (parse_number<std::uint16_t>(port).value_or(0) == 0) {
    return make_error("KUBERNETES_SERVICE_PORT: '{}' is not a port", sanitize_text(port));
  }
  std::string_view bare = host;
  if (bare.starts_with('[') && bare.ends_with(']')) bare = bare.substr(1, bare.size() - 2);
  return ApiServer({sanitize_text(bare), port, service_account_dir / "ca.crt"},
                   service_account_dir / "token");
}

ApiResult<std::string> ApiServer::send(HttpCall call, const std::stop_token& stop) {
  if (std::chrono::steady_clock::now() < quiet_until_) return std::unexpected(last_refusal_);
  constexpr std::size_t kMaxAccountTokenBytes = 32 << 10;
  auto token = read_token_file(token_file_, kMaxAccountTokenBytes);
  if (!token) return std::unexpected(ApiError{token.error().message});
  call.bearer_token = std::move(*token);

  auto response = client_.send(call, stop);
  if (!response)
    return std::unexpected(ApiError{std::format("API server {}: {}", authority_, response.error().message)});
  if (response->has_succeeded()) return std::move(response->body);
  const auto path = call.target.substr(0, call.target.find('?'));
  quiet_until_ = std::chrono::steady_clock::now() + parse_retry_after(*response);
  last_refusal_ = {std::format("{} {}: {} {}", call.method, path, response->status,
                               format_refusal_message(response->body)),
                   static_cast<ApiStatus>(response->status)};
  return std::unexpected(last_refusal_);
}

}  // namespace dmaready
