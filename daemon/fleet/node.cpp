#include "daemon/fleet/node.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <map>
#include <set>

#include "core/base/join.h"
#include "core/base/median.h"
#include "core/base/text.h"
#include "daemon/fleet/rails.h"

namespace dmaready::fleet {
namespace {

constexpr std::size_t kMaxProblems = 48;
constexpr std::size_t kMaxStorageSeries = 64;

NodeState get_state(const RemoteReport& report) {
  if (report.verdict == Tristate::yes) return NodeState::ready;
  if (report.verdict == Tristate::no) return NodeState::not_ready;
  return is_busy_reason(report.reason) ? NodeState::busy : NodeState::untested;
}

// Whether a finding can be why the node is not ready.
bool affects_verdict(const RemoteReport& report, const RemoteFinding& finding) {
  if (finding.has_reason(Reason::data_mismatch)) return true;
  if (finding.is_of_check(Check::storage)) return report.requires_capability(Capability::gpu_storage_direct);
  return !finding.is_of_check(Check::fabric) || finding.blame == Blame::node ||
         report.requires_capability(Capability::gpu_rdma_fabric);
}

std::vector<NodeProblem> find_problems(const RemoteReport& report, const std::vector<Rail>& rails) {
  // Decisive ones first, and then failures, since only so many are kept.
  std::multimap<int, const RemoteFinding*> ranked;
  for (const RemoteFinding& finding : report.findings) {
    const bool failed = finding.status == Status::fail;
    if (report.verdict != Tristate::yes && !finding.is_working() && finding.reason == report.reason) {
      ranked.emplace(0, &finding);
    } else if (failed && report.verdict == Tristate::no && affects_verdict(report, finding)) {
      ranked.emplace(1, &finding);
    } else if (failed || finding.status == Status::warn || finding.has_reason(Reason::paused)) {
      ranked.emplace(failed ? 2 : 3, &finding);
    }
  }
  std::vector<NodeProblem> problems;
  std::set<std::pair<std::string, std::string>> observed;
  for (const auto& [rank, finding] : ranked) {
    if (problems.size() == kMaxProblems) break;
    NodeProblem problem = make_problem(report, *finding, rails);
    problem.decisive = rank <= 1;
    // One fault shows in several checks and directions.
    if (observed.emplace(problem.reason, problem.device).second) problems.push_back(std::move(problem));
  }
  if (report.verdict != Tristate::yes && (problems.empty() || !problems.front().decisive)) {
    problems.insert(problems.begin(), {.reason = report.reason.empty() ? "no_reason_given"
                                                                       : sanitize_for_display(report.reason),
                                       .decisive = true,
                                       .message = sanitize_for_display(report.summary)});
  }
  return problems;
}

std::vector<BandwidthSample> get_storage_measurements(const RemoteReport& report) {
  std::map<std::string, std::vector<double>> rates;
  for (const RemoteFinding& finding : report.findings) {
    if (finding.is_of_check(Check::storage) && finding.has_figure() && rates.size() < kMaxStorageSeries) {
      rates[sanitize_for_display(std::format("{} {} {}", finding.volume, finding.mode, finding.direction))]
          .push_back(finding.gigabytes_per_second);
    }
  }
  std::vector<BandwidthSample> figures;
  figures.reserve(rates.size());
  for (const auto& [series, of_gpus] : rates) figures.push_back({series, compute_median(of_gpus)});
  return figures;
}

}  // namespace

void Node::mark_blocked(NodeState held, NodeProblem cause) {
  if (state == NodeState::not_ready) return;
  state = held;
  std::erase_if(problems, [&cause](const NodeProblem& old) {
    return old.decisive || (old.reason == cause.reason && old.device == cause.device);
  });
  cause.decisive = true;
  problems.insert(problems.begin(), std::move(cause));
}

bool Node::has_rail(RailState requested) const {
  return std::ranges::any_of(rails, [requested](const Rail& rail) {
    return rail.loopback.state == requested || (rail.fabric && rail.fabric->state == requested);
  });
}

NodeProblem make_problem(const RemoteReport& report, const RemoteFinding& finding,
                         const std::vector<Rail>& rails) {
  const RemoteDevice* gpu = report.get_gpu(finding);
  std::vector<std::string> devices = {
      gpu != nullptr && gpu->index ? std::format("GPU {} ({})", *gpu->index, finding.gpu)
      : finding.gpu.empty()        ? ""
                                   : "GPU " + finding.gpu,
      finding.nic.empty() ? finding.nic_address : finding.nic, finding.volume};
  if (finding.port > 1) devices[1] += std::format(":{}", finding.port);
  const RemotePath named{sanitize_for_display(finding.gpu),
                         sanitize_for_display(finding.nic.empty() ? finding.nic_address : finding.nic), "",
                         finding.port};
  std::erase(devices, "");
  NodeProblem problem{.reason = sanitize_for_display(finding.reason),
                      .status = finding.status,
                      .device = sanitize_for_display(join_strings(devices, ", ")),
                      .leaf = sanitize_for_display(finding.leaf),
                      .message = sanitize_for_display(finding.message),
                      .fix = sanitize_for_display(finding.fix)};
  const auto rail = std::ranges::find_if(
      rails, [&named](const Rail& one) { return named.is_on_path({one.gpu, one.nic, "", one.port}); });
  if (rail != rails.end() && finding.volume.empty()) {
    problem.rail = rail - rails.begin();
    if (problem.leaf.empty()) problem.leaf = rail->leaf;
  }
  return problem;
}

Node summarize(const RemoteReport& report) {
  Node node{.name = sanitize_for_display(report.node),
            .state = get_state(report),
            .hardware = get_hardware(report),
            .facts = get_facts(report),
            .rails = get_rails(report),
            .storage = get_storage_measurements(report)};
  node.problems = find_problems(report, node.rails);
  return node;
}

Tristate get_verdict(const std::vector<Node>& nodes) {
  if (std::ranges::contains(nodes, NodeState::not_ready, &Node::state)) return Tristate::no;
  const bool all_ready = std::ranges::count(nodes, NodeState::ready, &Node::state) == std::ssize(nodes);
  return all_ready && !nodes.empty() ? Tristate::yes : Tristate::unknown;
}

std::string sanitize_for_display(std::string_view text) {
  text = truncate_text(text);
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return std::string(text);
  std::string out = sanitize_text(text);
  // U+2028 to U+202E and U+2066 to U+2069 break a line, or reverse the rest of it.
  for (auto at = out.find('\xe2'); at != std::string::npos; at = out.find('\xe2', at + 1)) {
    const std::string_view letter = std::string_view(out).substr(at, 3);
    if ((letter >= "\xe2\x80\xa8" && letter < "\xe2\x80\xaf") ||
        (letter > "\xe2\x81\xa5" && letter < "\xe2\x81\xaa"))
      out.replace(at, 3, " ");
  }
  return out;
}

bool is_name_less(const std::string& one, const std::string& other) {
  return ::strverscmp(one.c_str(), other.c_str()) < 0;
}

}  // namespace dmaready::fleet
