#include "daemon/acceptance/run.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <format>
#include <print>

#include <spdlog/spdlog.h>

#include "daemon/acceptance/comparison_runner.h"
#include "daemon/acceptance/report.h"
#include "daemon/acceptance/suggested_floors.h"
#include "daemon/bundle/snapshot.h"
#include "daemon/run/once.h"
#include "daemon/transfers/fabric/kind.h"
#include "daemon/transfers/rdma/bench_ends.h"
#include "daemon/transfers/rdma/kind.h"

namespace dmaready {
namespace {

Result<> write_acceptance_bundle(const std::string& file, const AcceptanceReport& report,
                                 const std::string& tools_log, const Settings& settings, const Kinds& kinds) {
  const auto snapshot = take_snapshot(settings, kinds).bundle.pack();
  DMAREADY_TRY(snapshot);
  Bundle bundle;
  bundle.add_file("acceptance/report.txt", format_acceptance(report, kinds));
  bundle.add_file("acceptance/report.json", serialize_acceptance(report));
  bundle.add_file("acceptance/floors.conf", suggest_floors(report.check));
  bundle.add_file("acceptance/peers.log", tools_log);
  bundle.add_file("acceptance/snapshot.tar.gz", *snapshot);
  return bundle.save(file);
}

// With no partner and no findings if the flags name no other node.
Result<BenchSession> connect_to_other_node(const AcceptanceRequest& request, const Settings& settings,
                                           const Kinds& kinds, const HostScan& scan) {
  if (request.server && !request.peer.empty()) return make_error("--server and --peer exclude each other");
  if (!request.server && !request.bind.empty()) return make_error("--bind is for --server");
  if (request.peer.empty() && !request.nic.empty()) return make_error("--nic is for --peer");
  if (!request.server && request.peer.empty()) return BenchSession();
  const BenchContext context{settings, kinds, scan, request.force, [&kinds](const NicPort& port) {
                               return get_fabric_settings(kinds).rail_ids.get_for_port(port);
                             }};
  // The shape of the daemons' test. perftest's server only receives.
  BenchEnd end{.job = {.directions = {RdmaDirection::to_peer},
                       .queue_pairs = kFabricQueuePairs,
                       .addressing = get_rdma_addressing(kinds)},
               .choice = {.nic = request.nic},
               .host = request.server ? request.bind : request.peer,
               .tcp_port = request.tcp_port,
               .acceptance_rounds = request.rounds};
  if (!request.server && scan.inventory.gpus.empty()) end.job.modes = {RdmaMode::host};
  return (request.server ? start_session_as_server : start_session_as_client)(context, end);
}

}  // namespace

int run_acceptance(const AcceptanceRequest& request, const Settings& settings, const Kinds& kinds) {
  std::signal(SIGPIPE, SIG_IGN);  // a reader that leaves early must not cost the bundle
  if (const auto place = check_archive_path(request.file); !place)
    return report_error(kExitUsage, place.error().message);
  AcceptanceReport report{.tolerance = request.tolerance};
  const Perftest perftest(request.perftest);
  const auto fio = make_fio(request.fio);
  const std::array<const ReferenceTool*, 2> tools{&perftest, fio.get()};
  for (const ReferenceTool* tool : tools) {
    // One that is not on PATH is normal; one named by its path was expected to run.
    if (!tool->version && tool->program.contains('/'))
      return report_error(kExitUsage, std::format("--{}: {}", tool->name, tool->version.error().message));
    report.tools[tool->name] = tool->version ? *tool->version : tool->version.error().message;
  }
  const HostScan scan = scan_once(settings, get_all_checks());
  const auto session = connect_to_other_node(request, settings, kinds, scan);
  if (!session) return report_error(kExitUsage, session.error().message);
  for (const Finding& finding : session->findings) {
    if (!session->partner) return report_error(kExitUnknown, finding.get_message());
    spdlog::warn("{}", finding.get_message());
  }
  const auto trials =
      session->partner ? plan_trials(session->tasks) : plan_trials(scan, settings, kinds, request.file_bytes);
  if (!trials) return report_error(kExitUsage, trials.error().message);

  // One runner for everything, so that it knows the load on the GPUs to be its own.
  Runner runner(settings, kinds);
  report.check = check_once(runner, settings, kinds, get_all_checks(), request.force);
  ComparisonRunner both(scan, settings, runner,
                        session->partner ? session->acceptance_rounds : request.rounds, request.force);
  const Perftest::End end{request.server, request.server ? request.bind : request.peer, session->tcp_port};
  for (const ToolTrial& trial : *trials) {
    const Subject& subject = trial.task.subject;
    if (trial.mode) {
      spdlog::info("{} of {}: {} {} {}", &trial - trials->data() + 1, trials->size(), get_name(subject.check),
                   subject.get_devices(), get_name(*trial.mode));
    }
    if (session->partner) {
      report.comparisons.push_back(both.compare(trial, perftest, end, *session->partner));
      continue;
    }
    report.comparisons.append_range(
        both.compare(trial, subject.check == Check::rdma ? *tools[0] : *tools[1]));
  }

  const auto written = write_acceptance_bundle(request.file, report, both.get_log(), settings, kinds);
  std::print("{}", request.json ? serialize_acceptance(report) : format_acceptance(report, kinds));
  if (!written) return report_error(kExitUnknown, "cannot write the bundle: " + written.error().message);
  if (!request.json) std::println("Saved {}.", request.file);
  return get_exit_status(report.get_verdict());
}

}  // namespace dmaready
