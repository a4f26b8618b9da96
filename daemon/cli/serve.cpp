#include <sys/file.h>

#include <csignal>
#include <format>
#include <future>

#include <spdlog/spdlog.h>

#include "core/base/version.h"
#include "daemon/cli/command.h"
#include "daemon/http/control_socket.h"
#include "daemon/http/server.h"
#include "daemon/http/token.h"
#include "daemon/kubernetes/client/leaf_label.h"
#include "daemon/kubernetes/publish/publisher.h"
#include "daemon/run/monitor.h"
#include "daemon/transfers/fabric/sessions/peer_sessions.h"

namespace dmaready {
namespace {

constexpr Seconds kExitTimeout{3};

int serve(const Settings& settings, const Kinds& kinds) {
  std::signal(SIGPIPE, SIG_IGN);
  auto background_log = log_in_background();
  const auto token = read_control_token(settings);
  if (!token) return report_error(kExitUsage, token.error().message);
  const auto key = read_session_key(kinds);
  if (!key) return report_error(kExitUsage, key.error().message);
  auto publisher = make_node_publisher(settings.kubernetes);
  if (!publisher) return report_error(kExitUsage, publisher.error().message);
  const LeafLabel leaf_label(settings.kubernetes.service_account_dir, settings.node_name,
                             settings.kubernetes.leaf_label);

  std::error_code ignored;
  std::filesystem::create_directories(settings.state_dir, ignored);
  const ControlSocket control(settings.state_dir);
  if (::flock(control.get_directory().get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return report_error(
        kExitNo, std::format("another daemon uses the state directory {}", settings.state_dir.native()));
  }
  HttpServer server;
  const auto address = server.listen(settings.listen);
  if (!address) return report_error(kExitNo, address.error().message);
  if (const auto listening = server.listen_locally(control.get_path(), Origin::control_socket); !listening) {
    spdlog::warn("cannot make {}, so status, retest, pause, resume and forget will not work: {}",
                 control.get_display_path(), listening.error().message);
  }
  const ControlSocket status(settings.state_dir, ControlSocket::kForReaders);
  if (const auto listening = server.listen_locally(status.get_path(), Origin::status_socket); !listening) {
    spdlog::warn("cannot make {}, so other users cannot run status: {}", status.get_display_path(),
                 listening.error().message);
  }

  const auto make_sessions = [&](Runner& runner, SessionHost& host) {
    return *key ? std::make_unique<PeerSessions>(
                      settings, kinds, *key, parse_peer(*address).value(),
                      [&leaf_label] { return leaf_label.get_value(); }, runner, host)
                : nullptr;
  };
  auto monitor = std::make_unique<Monitor>(settings, kinds, make_sessions, [&](const auto& report) {
    server.notify();
    if (*publisher) (*publisher)->publish(report);
  });
  spdlog::info("dmaready {} is listening on http://{}", kVersion, *address);
  server.run(Routes(*monitor, *token, [&publisher] { return *publisher && (*publisher)->is_failing(); }));

  ::unlink(control.get_path().c_str());
  ::unlink(status.get_path().c_str());
  spdlog::info("stopping");
  // A driver, a disk or the log's reader may be holding a thread.
  auto stopped = std::async(std::launch::async, [&] {
    monitor.reset();
    publisher->reset();
    background_log.reset();
  });
  if (stopped.wait_for(kExitTimeout) == std::future_status::timeout) std::_Exit(kExitYes);
  return kExitYes;
}

}  // namespace

Command make_serve_command(const Kinds& kinds) {
  return {"serve",
          "Run the daemon",
          {kSettingGroups.begin(), kSettingGroups.end()},
          {},
          [kinds](const Settings& settings) { return serve(settings, kinds); }};
}

}  // namespace dmaready
