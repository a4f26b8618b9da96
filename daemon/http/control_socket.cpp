#include "daemon/http/control_socket.h"

#include <unistd.h>

#include <algorithm>
#include <expected>

#include "core/base/json.h"
#include "daemon/http/client.h"
#include "daemon/http/target.h"

namespace dmaready {

Result<std::string> ask_daemon(const std::filesystem::path& state_dir, std::string_view method,
                               std::string_view target, std::string body) {
  constexpr std::chrono::seconds kTimeout{10};
  const auto parsed = parse_target(target);
  DMAREADY_TRY(parsed);
  // A retest takes as long as its tests do, and the daemon holds those to their deadlines.
  const bool waits =
      std::ranges::any_of(parsed->query, [](const auto& parameter) { return parameter.first == "wait"; });

  // The owner keeps to its own socket, which other users cannot crowd.
  const bool is_stranger =
      ::access(ControlSocket(state_dir).get_path().c_str(), W_OK) != 0 && errno == EACCES;
  const ControlSocket control(state_dir, is_stranger ? ControlSocket::kForReaders : ControlSocket::kForOwner);
  auto response = HttpClient(UnixServer{control.get_path()})
                      .send({.method = std::string(method),
                             .target = std::string(target),
                             .body = std::move(body),
                             .timeout = waits ? std::nullopt : std::optional(kTimeout)});
  if (!response && response.error().code == ETIMEDOUT) {
    return make_error("the daemon at {} gave no answer in {} s", control.get_display_path(),
                      kTimeout.count());
  }
  if (!response) {
    return make_error("no daemon answers at {} ({}); start it, or give its --state-dir",
                      control.get_display_path(), response.error().message);
  }
  if (response->has_succeeded()) return std::move(response->body);
  const Json refusal = Json::parse(response->body, nullptr, false);
  return std::unexpected(Error{refusal.is_object() ? refusal.value("error", response->body) : response->body,
                               response->status == 400 ? EINVAL : 0});
}

}  // namespace dmaready
