#include <unistd.h>

#include <cstdio>
#include <format>
#include <set>

#include "core/base/files.h"
#include "daemon/cli/command.h"
#include "daemon/config/text_file.h"
#include "daemon/fleet/document.h"
#include "daemon/fleet/gather.h"
#include "daemon/fleet/read/addresses.h"
#include "daemon/fleet/view/views.h"
#include "daemon/output/style.h"

namespace dmaready {
namespace {

constexpr std::size_t kMaxSavedFleetBytes = 256 << 20;
constexpr std::size_t kMaxSweepTokenBytes = 4096;
// The API server is shared, and is often far away.
constexpr std::size_t kReadsThroughApiServer = 64;
constexpr std::size_t kDaemonsAtOnce = 384;
constexpr Seconds kDirectTimeout{5};
constexpr Seconds kApiServerTimeout{15};

struct FleetRequest {
  std::vector<std::string> hosts;
  std::string host_list;
  bool kubernetes = false;
  ClusterQuery cluster;
  std::optional<Seconds> timeout;
  std::optional<std::size_t> parallel;
  bool sweep = false;
  Seconds sweep_timeout{};
  std::string token_file;
  std::string save;
  std::string compare;
  std::string html;
  bool all = false;
  bool json = false;
};

Result<std::vector<std::string>> read_named_hosts(const FleetRequest& request) {
  std::vector<std::string> hosts = request.hosts;
  std::set<std::string> lists = {request.host_list, std::erase(hosts, "-") > 0 ? "-" : ""};
  lists.erase("");
  for (const std::string& list : lists) {
    const auto listed = read_host_list(list);
    DMAREADY_TRY(listed);
    hosts.append_range(*listed);
  }
  if (request.kubernetes) return hosts;
  if (!request.cluster.node_selector.empty() || !request.cluster.name_space.empty() ||
      !request.cluster.context.empty())
    return make_error("--selector, --namespace and --context need --kubernetes");
  if (hosts.empty()) return make_error("name the daemons to read, or give --hosts FILE or --kubernetes");
  return hosts;
}

Result<std::vector<FleetTarget>> make_targets(const std::vector<std::string>& addresses) {
  std::vector<FleetTarget> targets;
  std::set<std::string> observed;
  for (const std::string& address : addresses) {
    const auto server = parse_daemon_address(address);
    DMAREADY_TRY(server);
    if (observed.insert(server->get_authority()).second)
      targets.push_back({server->get_authority(), "", DaemonRoute{*server}});
  }
  return targets;
}

Result<FetchPlan> make_fetch_plan(const FleetRequest& request, const Settings& settings) {
  FetchPlan plan{.retest = request.sweep,
                 .timeout = request.timeout.value_or(request.kubernetes ? kApiServerTimeout : kDirectTimeout),
                 .retest_timeout = request.sweep_timeout,
                 .at_once = request.parallel.value_or(
                     request.kubernetes && !request.sweep ? kReadsThroughApiServer : kDaemonsAtOnce)};
  if (!request.sweep) return plan;
  const std::string& file = request.token_file.empty() ? settings.token_file : request.token_file;
  if (file.empty()) {
    return make_error(
        "--sweep needs the daemons' token: give --token-file a copy of the file that they were started with. "
        "A daemon that has no --token-file takes no orders over the network");
  }
  const auto token = read_token_file(file, kMaxSweepTokenBytes);
  if (!token) return make_error("--token-file: {}", token.error().message);
  plan.token = *token;
  return plan;
}

Result<std::optional<fleet::SavedFleet>> read_baseline_fleet(const std::string& path) {
  if (path.empty()) return std::nullopt;
  const auto text = read_file(path, kMaxSavedFleetBytes);
  if (!text) return make_error("--compare: {}", text.error().message);
  auto saved = fleet::read_saved_fleet(*text);
  if (!saved) return make_error("--compare: {} was not written by --save: {}", path, saved.error().message);
  return std::move(*saved);
}

// Asked first, so that a sweep is not wasted. The file is replaced, which must not befall a device.
Result<> check_writable(std::string_view flag, const std::filesystem::path& path) {
  if (path.empty()) return {};
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(path, ignored);
  if (path == "-" || (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)))
    return make_error("{}: {} is not a regular file", flag, path.native());
  if (::access((path.parent_path() / ".").c_str(), W_OK) != 0)
    return make_system_error(std::format("{}: {}", flag, path.native()));
  return {};
}

int show_fleet(const fleet::Fleet& fleet, const FleetRequest& request) {
  int status = get_exit_status(fleet::get_verdict(fleet.nodes));
  const auto keep = [&status](const std::string& path, const std::string& text) {
    if (const auto kept = replace_file(path, text); !kept)
      status =
          report_error(status == kExitYes ? kExitUnknown : status, "cannot write " + kept.error().message);
  };
  if (!request.html.empty()) keep(request.html, fleet::format_fleet_html(fleet));
  const std::string json = request.json || !request.save.empty() ? fleet::serialize_fleet(fleet) : "";
  if (!request.save.empty()) keep(request.save, json);
  std::fputs(
      request.json ? json.c_str() : fleet::format_fleet(fleet, is_color_enabled(), request.all).c_str(),
      stdout);
  return status;
}

int read_fleet(const FleetRequest& request, const Settings& settings) {
  const auto plan = check_writable("--save", request.save)
                        .and_then([&] { return check_writable("--html", request.html); })
                        .and_then([&] { return make_fetch_plan(request, settings); });
  if (!plan) return report_error(kExitUsage, plan.error().message);
  const auto saved = read_baseline_fleet(request.compare);
  if (!saved) return report_error(kExitUsage, saved.error().message);
  const auto hosts = read_named_hosts(request);
  if (!hosts) return report_error(kExitUsage, hosts.error().message);

  std::vector<fleet::Node> nodes;
  if (request.kubernetes) {
    ClusterQuery query = request.cluster;
    query.nodes = *hosts;
    const auto daemons = find_daemons(query);
    if (!daemons) return report_error(kExitUnknown, daemons.error().message);
    nodes = fleet::gather(daemons->targets, *plan);
  } else {
    const auto targets = make_targets(*hosts);
    if (!targets) return report_error(kExitUsage, targets.error().message);
    nodes = fleet::gather(*targets, *plan);
  }
  return show_fleet(fleet::Fleet(std::move(nodes), request.sweep, *saved), request);
}

Options make_fleet_options(FleetRequest& r) {
  return {
      {.name = "HOST",
       .value_name = "HOST[:PORT]",
       .help = "The daemons to read; with --kubernetes, the nodes to keep to",
       .apply = store(r.hosts, make_list_parser(parse_text)),
       .positional = true},
      {"hosts", "FILE", "", "A file of more hosts, or - for standard input",
       store(r.host_list, make_file_path_parser())},
      {"kubernetes", "", "", "Find the daemons with kubectl, and reach them through the API server",
       store(r.kubernetes, parse_switch)},
      {"selector", "LABELS", "", "Only the nodes with these labels, such as rack=r7",
       store(r.cluster.node_selector, parse_text), 'l'},
      {"namespace", "NAME", "", "The daemons' namespace; all if unset",
       store(r.cluster.name_space, parse_text), 'n'},
      {"context", "NAME", "", "The kubeconfig context", store(r.cluster.context, parse_text)},
      {"kubectl", "PATH", "kubectl", "The kubectl to run", store(r.cluster.kubectl, make_file_path_parser())},
      {"sweep", "", "", "Have every node test now, and sign off only those that do and pass",
       store(r.sweep, parse_switch)},
      {"token-file", "FILE", "", "Holds the daemons' token, which --sweep needs",
       store(r.token_file, make_file_path_parser())},
      {"sweep-timeout", "DURATION", "10m", "How long a node's tests may take",
       store(r.sweep_timeout, parse_duration)},
      {"timeout", "DURATION", "", "How long a daemon may take to answer; 5s, or 15s with --kubernetes",
       store(r.timeout, parse_duration)},
      {"parallel", "N", "", "The most daemons to ask, or to have testing, at once",
       store(r.parallel, make_range_parser<std::size_t>(1, kDaemonsAtOnce))},
      {"save", "FILE", "", "Keep the result, for a later --compare", store(r.save, make_file_path_parser())},
      {"compare", "FILE", "", "Show what has changed since --save wrote this",
       store(r.compare, make_file_path_parser())},
      {"html", "FILE", "", "Also write the result as one HTML file", store(r.html, make_file_path_parser())},
      {"all", "", "", "Cut no list short", store(r.all, parse_switch)},
      make_json_option(r.json)};
}

}  // namespace

Command make_fleet_command() {
  const auto request = std::make_shared<FleetRequest>();
  return {"fleet",
          "Read many daemons, and show their problems, outliers and rails. Exits as check does",
          {},
          make_fleet_options(*request),
          [request](const Settings& settings) { return read_fleet(*request, settings); }};
}

}  // namespace dmaready
