#include <format>
#include <print>

#include "daemon/cli/command.h"
#include "daemon/env/job_environment.h"
#include "daemon/fleet/read/addresses.h"
#include "daemon/http/control_socket.h"

namespace dmaready {
namespace {

struct EnvRequest {
  std::vector<JobLibrary> libraries;
  std::optional<TcpServer> daemon;
  bool own_network = false;
  bool json = false;
};

Result<std::string> fetch_report_over_tcp(const TcpServer& server) {
  auto reply =
      HttpClient(server).send({.method = "GET", .target = "/v1/health", .timeout = std::chrono::seconds(5)});
  if (!reply)
    return make_error("no daemon answers at {} ({})", server.get_authority(), reply.error().message);
  if (!reply->has_succeeded())
    return make_error("no daemon answers at {} (HTTP {})", server.get_authority(), reply->status);
  return std::move(reply->body);
}

int print_environment(const EnvRequest& request, const Settings& settings) {
  if (request.libraries.empty()) return report_error(kExitUsage, "--for: at least one library is needed");
  const auto text = request.daemon ? fetch_report_over_tcp(*request.daemon)
                                   : ask_daemon(settings.state_dir, "GET", "/v1/health");
  if (!text) {
    return report_error(kExitUnknown, text.error().message +
                                          ". The variables come from the tests of a running dmaready serve");
  }
  const auto report = read_remote_report(*text);
  if (!report) return report_error(kExitUnknown, report.error().message);
  const auto environment = make_job_environment(*report, request.libraries, request.own_network);
  if (!environment) {
    const bool failed = report->verdict == Tristate::no;
    return report_error(
        failed ? kExitNo : kExitUnknown,
        std::format("{}{}, so there are no variables to print. {}", environment.error().message,
                    report->reason.empty() ? "" : std::format(" ({})", report->reason),
                    failed ? "dmaready status gives the cause and the fix"
                           : "Run dmaready retest --wait while the GPUs are idle"));
  }
  std::print("{}", request.json ? format_as_json(*environment) : format_as_shell(*environment));
  // Under eval, nobody sees the comments.
  for (const std::string& warning : environment->warnings) report_error(kExitYes, warning);
  for (const LibraryAdvice& advice : environment->libraries) {
    for (const std::string& warning : advice.warnings) report_error(kExitYes, warning);
  }
  return get_exit_status(environment->answer);
}

}  // namespace

Command make_env_command() {
  const auto request = std::make_shared<EnvRequest>();
  return {"env",
          "Print the RCCL and UCX variables that make jobs take the path that the daemon measured",
          {SettingGroup::state},
          {{"for", "LIBRARY,...", "rccl,ucx", "The libraries to print variables for",
            store(request->libraries, make_list_parser(parse_name<JobLibrary>))},
           {"daemon", "HOST[:PORT]", "", "The daemon to ask; by default, this node's",
            store(request->daemon, parse_daemon_address)},
           {"own-network", "", "", "The job is not on the host's network, so leave out the GID index",
            store(request->own_network, parse_switch)},
           make_json_option(request->json)},
          [request](const Settings& settings) { return print_environment(*request, settings); }};
}

}  // namespace dmaready
