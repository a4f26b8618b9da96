#include <print>

#include "daemon/bundle/snapshot.h"
#include "daemon/cli/command.h"
#include "daemon/http/control_socket.h"
#include "daemon/output/documents.h"
#include "daemon/output/history_text.h"

namespace dmaready {
namespace {

struct HistoryRequest {
  bool json = false;
  std::string snapshot;
};

int show_history(const HistoryRequest& request, const Settings& settings) {
  const bool live = request.snapshot.empty();
  const auto json = live ? find_history(settings) : read_snapshot_file(request.snapshot, "history.json");
  const auto text = json.and_then([&](const std::string& document) -> Result<std::string> {
    if (request.json) return document;
    const auto report = (live ? ask_daemon(settings.state_dir, "GET", "/v1/health")
                              : read_snapshot_file(request.snapshot, "report.json"))
                            .and_then(parse_report);
    return format_history(document, report ? report->inventory : Inventory(), detect_output_style());
  });
  if (!text) return report_error(kExitUnknown, text.error().message);
  std::print("{}", *text);
  return kExitYes;
}

}  // namespace

Command make_history_command() {
  const auto request = std::make_shared<HistoryRequest>();
  return {"history",
          "Show the node's figures, and when each fault or change came",
          {SettingGroup::state},
          {make_json_option(request->json), make_snapshot_option(request->snapshot)},
          [request](const Settings& settings) { return show_history(*request, settings); }};
}

}  // namespace dmaready
