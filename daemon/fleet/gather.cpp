#include "daemon/fleet/gather.h"

#include <algorithm>
#include <expected>
#include <format>
#include <map>

#include "daemon/fleet/progress.h"
#include "daemon/fleet/sweep.h"

namespace dmaready::fleet {
namespace {

Node make_unreachable_node(const char* reason, std::string_view message, const char* fix) {
  return {.problems = {
              {.reason = reason, .decisive = true, .message = sanitize_for_display(message), .fix = fix}}};
}

Node make_node(const Result<HttpResponse>& reply, bool proxied) {
  constexpr const char* kWrongServer = "Check that this address and port are a dmaready daemon's.";
  const char* const silent =
      proxied ? "Check the pod, and that the API server can reach the node's port; or raise --timeout."
              : "Check that the daemon runs, and that its --listen is not the default, which is loopback.";
  if (!reply && reply.error().code == EBADMSG)
    return make_unreachable_node("bad_reply", reply.error().message, kWrongServer);
  if (!reply)
    return make_unreachable_node(reply.error().code == ETIMEDOUT ? "no_reply" : "no_connection",
                                 reply.error().message, silent);
  if (!reply->has_succeeded()) {
    const std::string why = read_refusal(reply->body);
    const std::string said = std::format("HTTP {}{}{}", reply->status, why.empty() ? "" : ": ", why);
    if (!proxied) return make_unreachable_node("bad_reply", said, kWrongServer);
    return reply->status == 403
               ? make_unreachable_node("proxy_forbidden", said,
                                       "Have your Kubernetes user granted get on pods/proxy.")
               : make_unreachable_node("no_connection", said, silent);
  }
  const auto report = read_remote_report(reply->body);
  return report ? summarize(*report)
                : make_unreachable_node("bad_reply", report.error().message, kWrongServer);
}

void apply_retest_reply(Node& node, const Result<HttpResponse>& reply, bool proxied, Seconds elapsed) {
  if (!reply || !reply->has_succeeded())
    return node.mark_blocked(NodeState::untested, make_retest_problem(reply, proxied));
  if (const auto report = read_remote_report(reply->body)) {
    node = summarize_retest(*report, elapsed);
  } else {
    node.mark_blocked(NodeState::untested, make_retest_problem(std::unexpected(report.error()), proxied));
  }
}

// Reads every daemon, or retests those that answered.
void run_pass(std::vector<Node>& nodes, const std::vector<FleetTarget>& targets, const FetchPlan& plan) {
  std::vector<std::size_t> chosen;
  std::vector<DaemonRoute> routes;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (!targets[index].route || (plan.retest && nodes[index].state == NodeState::unreachable)) continue;
    chosen.push_back(index);
    routes.push_back(*targets[index].route);
  }
  ProgressBar progress(plan.retest ? "Testing" : "Reading", routes.size());
  const auto take = [&](std::size_t index, const Result<HttpResponse>& reply, Seconds elapsed) {
    Node& node = nodes[chosen[index]];
    if (plan.retest) {
      apply_retest_reply(node, reply, routes[index].is_proxied(), elapsed);
    } else {
      node = make_node(reply, routes[index].is_proxied());
    }
    progress.count_node(node.state == NodeState::ready);
  };
  fetch_reports(routes, plan, take, [&progress] { progress.draw(); });
}

void assign_node_names(std::vector<Node>& nodes, const std::vector<FleetTarget>& targets) {
  std::map<std::string, int> uses;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    node.address = sanitize_for_display(targets[index].address);
    if (!targets[index].node.empty()) node.name = sanitize_for_display(targets[index].node);
    if (node.name.empty()) node.name = node.address;
    ++uses[node.name];
  }
  for (Node& node : nodes) {
    if (uses[node.name] > 1) node.name += std::format(" ({})", node.address);
  }
  std::ranges::sort(nodes, is_name_less, &Node::name);
}

}  // namespace

std::vector<Node> gather(const std::vector<FleetTarget>& targets, const FetchPlan& plan) {
  std::vector<Node> nodes(targets.size());
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (!targets[index].route) {
      nodes[index] = make_unreachable_node(
          "no_daemon", targets[index].route.error().message,
          "Run kubectl describe on the pod, or check the DaemonSet's node selector and tolerations.");
    }
  }
  // Reading first finds the dead daemons in seconds, where a retest would wait minutes for each.
  FetchPlan reading = plan;
  reading.retest = false;
  run_pass(nodes, targets, reading);
  if (plan.retest) run_pass(nodes, targets, plan);
  assign_node_names(nodes, targets);
  return nodes;
}

}  // namespace dmaready::fleet
