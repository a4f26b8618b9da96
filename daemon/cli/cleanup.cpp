#include "daemon/kubernetes/cleanup/cleanup.h"

#include "daemon/cli/command.h"

namespace dmaready {

Command make_cleanup_command() {
  const auto request = std::make_shared<CleanupSettings>();
  return {"cleanup",
          "Withdraw stale results from a cluster's Nodes; the Helm chart runs it",
          {SettingGroup::logging},
          make_cleanup_options(*request),
          [request](const Settings&) {
            const auto done = clean_up(*request);
            return done ? kExitYes : report_error(kExitNo, done.error().message);
          }};
}

}  // namespace dmaready
