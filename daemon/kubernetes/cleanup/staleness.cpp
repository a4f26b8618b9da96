#include "daemon/kubernetes/cleanup/staleness.h"

#include <chrono>
#include <format>

#include "daemon/kubernetes/gate/rules.h"

namespace dmaready {
namespace {

NodeEdit make_silence_note(const std::optional<std::string>& text) {
  return {.annotations = {{kSilenceAnnotation, text}}};
}

bool has_result_labels(const NodeView& node) { return node.labels.size() > node.labels.count(kCapableLabel); }

// Against the condition, this shows a daemon whose other writes do not get through, or an edit by hand.
bool admits_jobs(const NodeView& node, Gate gate) {
  const auto ready = node.labels.find(kReadyLabel);
  if (ready != node.labels.end() && ready->second == "true") return true;
  // Device rules take the place of the taint only while a daemon keeps them.
  const bool needs_taint = gate == Gate::taint || (gate == Gate::device && !has_result_labels(node));
  return needs_taint && !node.tainted && node.labels.contains(kCapableLabel);
}

}  // namespace

std::optional<NodeEdit> evaluate_staleness(const NodeView& node, const StalenessRules& rules, Timestamp now) {
  const auto condition = node.condition.value_or(NodeCondition{});
  const bool undecided = condition.text.status == Tristate::unknown;
  const bool has_result = has_result_labels(node) || !undecided;
  if (!node.result_boot.empty() && !node.running_boot.empty() && node.result_boot != node.running_boot) {
    return make_withdrawal_edit(node, rules.gate, kRebootedReason,
                                "The node has rebooted since dmaready tested it.", now);
  }

  // A heartbeat from the future would otherwise protect a dead daemon until that day.
  if (!has_result || std::chrono::abs(now - condition.heartbeat_at) <= rules.stale_after) {
    if (admits_jobs(node, rules.gate) && condition.text.status != Tristate::yes)
      return make_closed_gate_edit(node, rules.gate);
    return node.silence_note.empty() ? std::nullopt : std::optional(make_silence_note(std::nullopt));
  }

  const auto heartbeat = format_time(condition.heartbeat_at);
  const auto start = heartbeat + " seen at ";
  const auto noted_at =
      parse_time(node.silence_note.starts_with(start) ? node.silence_note.substr(start.size()) : "");
  if (!noted_at || *noted_at > now) return make_silence_note(start + format_time(now));
  if (now - *noted_at < rules.confirm_after) return std::nullopt;
  return make_withdrawal_edit(
      node, rules.gate, kSilentReason,
      std::format("dmaready has sent no heartbeat since {}. Check its pod on this node.", heartbeat), now);
}

std::optional<NodeEdit> make_removal_edit(const NodeView& node) {
  if (node.labels.empty() && !node.tainted && !node.condition && node.result_boot.empty() &&
      node.silence_note.empty()) {
    return std::nullopt;
  }
  return NodeEdit{.drop_labels = node.labels,
                  .annotations = {{kBootAnnotation, std::nullopt}, {kSilenceAnnotation, std::nullopt}},
                  .drop_condition = node.condition.has_value(),
                  .taint = false};
}

}  // namespace dmaready
