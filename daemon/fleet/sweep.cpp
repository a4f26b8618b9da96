#include "daemon/fleet/sweep.h"

#include <format>
#include <tuple>

#include "daemon/fleet/rails.h"

namespace dmaready::fleet {
namespace {

constexpr Seconds kRounding{2};  // the report's times are whole seconds
constexpr const char* kSweepAgain =
    "Sweep this node again; dmaready status on it says what keeps a test from running.";

bool counts_for_sweep(const RemoteReport& report, const RemoteFinding& finding) {
  return finding.is_of_check(Check::rdma) || is_fabric_finding(finding) ||
         (finding.is_of_check(Check::storage) && report.requires_capability(Capability::gpu_storage_direct));
}

// A retest begins with a scan. Both times are the node's own, so its clock need not agree with ours.
bool is_from_before(const RemoteReport& report, const RemoteFinding& figure, Seconds elapsed) {
  const auto surveyed = parse_time(report.probed_at);
  const auto measured = parse_time(figure.measured_at);
  return !surveyed || !measured || *surveyed - *measured > elapsed + kRounding;
}

// The daemon lists why a test did not run beside the result that still stands.
bool was_put_off(const RemoteFinding& finding) {
  return !finding.is_working() && finding.mode.empty() && finding.measured_at.empty() &&
         (finding.status == Status::skipped || finding.status == Status::unknown ||
          finding.fault == Fault::container);
}

// A fault that someone may be blamed for says more than a test that was put off, or a mode that is absent.
bool is_worse(const RemoteFinding& one, const RemoteFinding& other) {
  const auto gravity = [](const RemoteFinding& finding) {
    return std::tuple(finding.status == Status::fail, finding.blame.has_value(), finding.mode.empty());
  };
  return gravity(one) > gravity(other);
}

void require_fabric(Node& node, const RemoteReport& report) {
  const Tristate fabric = report.get_capability(Capability::gpu_rdma_fabric);
  if (fabric == Tristate::yes || node.state == NodeState::not_ready) return;
  const RemoteFinding* worst = nullptr;
  for (const RemoteFinding& finding : report.findings) {
    if (is_fabric_finding(finding) && finding.status != Status::pass &&
        (worst == nullptr || is_worse(finding, *worst)))
      worst = &finding;
  }
  if (worst == nullptr) return;
  node.mark_blocked(fabric == Tristate::no ? NodeState::not_ready : NodeState::untested,
                    make_problem(report, *worst, node.rails));
}

}  // namespace

Node summarize_retest(const RemoteReport& report, Seconds elapsed) {
  Node node = summarize(report);
  const RemoteFinding* put_off = nullptr;
  const RemoteFinding* old = nullptr;
  bool measured = false;
  for (const RemoteFinding& finding : report.findings) {
    if (!counts_for_sweep(report, finding)) continue;
    if (was_put_off(finding) && put_off == nullptr) put_off = &finding;
    if (!finding.has_figure()) continue;
    measured = true;
    if (is_from_before(report, finding, elapsed) && old == nullptr) old = &finding;
  }
  require_fabric(node, report);
  if (put_off != nullptr) {
    node.mark_blocked(is_busy_reason(put_off->reason) ? NodeState::busy : NodeState::untested,
                      make_problem(report, *put_off, node.rails));
  }
  if (node.state != NodeState::ready || (measured && old == nullptr)) return node;

  NodeProblem problem = old != nullptr ? make_problem(report, *old, node.rails) : NodeProblem();
  problem.reason = "not_retested";
  problem.status = Status::unknown;
  problem.message = old != nullptr ? sanitize_for_display(std::format("its {} figure is still that of {}",
                                                                      old->check, old->measured_at))
                                   : "the retest moved no data";
  problem.fix = kSweepAgain;
  node.mark_blocked(NodeState::untested, std::move(problem));
  return node;
}

NodeProblem make_retest_problem(const Result<HttpResponse>& reply, bool proxied) {
  if (!reply) {
    return {.reason = "retest_unfinished",
            .message = sanitize_for_display(reply.error().message),
            .fix = reply.error().code == ETIMEDOUT
                       ? "Raise --sweep-timeout, or read the daemon's log for a test that hangs."
                       : kSweepAgain};
  }
  const std::string said =
      sanitize_for_display(std::format("HTTP {}: {}", reply->status, read_refusal(reply->body)));
  switch (reply->status) {
    case 401:
      return {.reason = "token_refused",
              .message = said,
              .fix = "Give --token-file the token that the daemons have."};
    case 403:
      return {
          .reason = "control_refused",
          .message = said,
          .fix = std::string("Start the daemon with --token-file, and give this command the same token.") +
                 (proxied ? " Your Kubernetes user also needs create on pods/proxy." : "")};
    case 409:
      return {.reason = std::string(get_name(Reason::paused)),
              .message = said,
              .fix = std::string(describe(Reason::paused).fix)};
    default:
      return {.reason = "retest_unfinished", .message = said, .fix = kSweepAgain};
  }
}

}  // namespace dmaready::fleet
