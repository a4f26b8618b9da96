#include <print>

#include "daemon/cli/command.h"
#include "daemon/http/server.h"
#include "daemon/http/token.h"
#include "daemon/kubernetes/publish/publisher.h"
#include "daemon/run/once.h"
#include "daemon/transfers/fabric/sessions/peer_sessions.h"

namespace dmaready {
namespace {

// The command line has parsed every value by now. These are the further steps at which `serve` can refuse.
Result<> check_external_settings(const Settings& settings, const Kinds& kinds) {
  DMAREADY_TRY(read_control_token(settings));
  DMAREADY_TRY(read_session_key(kinds));
  DMAREADY_TRY(make_node_publisher(settings.kubernetes));  // with no report, it writes nothing
  // The running daemon has the port.
  if (!HttpServer().listen({settings.listen.host, 0}))
    return make_error("listen: '{}' is not an address of this node", settings.listen.host);
  return {};
}

int validate(const Settings& settings, const Kinds& kinds) {
  if (const auto tried = check_external_settings(settings, kinds); !tried)
    return report_error(kExitUsage, tried.error().message);
  const HostScan scan = scan_once(settings, {Check::topology});
  for (const Finding& finding : scan.findings) {
    if (finding.get_reason() == Reason::setting_unmatched)
      return report_error(kExitNo, "the daemon would start, but a setting names a device that is not here");
  }
  std::println("The settings are valid.");
  return kExitYes;
}

}  // namespace

Command make_validate_command(const Kinds& kinds) {
  return {"validate",
          "Try the settings that serve would read, and disturb no running daemon",
          {},
          {},
          [kinds](const Settings& settings) { return validate(settings, kinds); }};
}

}  // namespace dmaready
