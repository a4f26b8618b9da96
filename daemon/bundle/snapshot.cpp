#include "daemon/bundle/snapshot.h"

#include <format>

#include "core/base/files.h"
#include "daemon/bundle/host_files.h"
#include "daemon/bundle/kernel_log.h"
#include "daemon/bundle/vendor_summary.h"
#include "daemon/http/control_socket.h"
#include "daemon/output/documents.h"
#include "daemon/output/history_text.h"
#include "daemon/output/table.h"
#include "daemon/run/once.h"
#include "daemon/state/state_file.h"

namespace dmaready {

Snapshot take_snapshot(const Settings& settings, const Kinds& kinds) {
  constexpr int kSnapshotVersion = 1;  // a file that is added changes nothing for a reader
  HostScan scan;
  Bundle bundle = bundle_host_files(
      settings.host_root, [&](const HostRoot& host) { scan = HostScanner(settings.scan).scan_host(host); });
  bundle.add_file("dmaready/format", std::format("{}\n", kSnapshotVersion));

  const auto reply = ask_daemon(settings.state_dir, "GET", "/v1/health");
  const auto daemons = reply.and_then(parse_report);
  Runner runner(settings, kinds);
  const Report report =
      daemons ? *daemons
              : check_once(runner, settings, kinds, {Check::kernel, Check::topology, Check::platform}, false);
  bundle.add_file("dmaready/report.json", reply ? *reply : serialize_report(report, 2));

  std::string summary = format_vendor_summary(report, scan, kinds, daemons ? "" : daemons.error().message);
  if (const auto history = find_history(settings)) {
    bundle.add_file("dmaready/history.json", *history);
    summary += '\n' + format_history(*history, report.inventory, {}).value_or("");
  }
  bundle.add_file("dmaready/summary.txt", std::move(summary));
  bundle.add_file("dmaready/counters.txt", format_counter_table(scan, true));
  bundle.add_file("dmaready/kernel.log",
                  read_kernel_log(HostRoot(settings.host_root), scan.inventory, report));
  return {std::move(bundle), format_verdict_line(report, {})};
}

Result<std::string> find_history(const Settings& settings) {
  auto reply = ask_daemon(settings.state_dir, "GET", "/v1/history");
  if (reply) return reply;
  const auto state = read_state(settings.state_dir);
  DMAREADY_TRY(state);
  if (state->history == History()) return reply;
  return serialize_history(state->history);
}

Result<std::string> read_snapshot_file(const std::filesystem::path& directory, const std::string& name) {
  constexpr std::size_t kMaxDocumentBytes = 64 << 20;
  if (const auto format = read_file(directory / "dmaready/format", kMaxDocumentBytes); !format)
    return make_error("'{}' is not a snapshot that has been unpacked with tar: {}", directory.native(),
                      format.error().message);
  return read_file(directory / "dmaready" / name, kMaxDocumentBytes);
}

}  // namespace dmaready
