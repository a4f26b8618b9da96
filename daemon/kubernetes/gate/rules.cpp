#include "daemon/kubernetes/gate/rules.h"

#include <optional>
#include <utility>

namespace dmaready {

GateState decide_gate(Gate gate, const DesiredState& desired, GateState was, bool devices_withheld) {
  if (desired.gpus.presence == GpuPresence::none) return {};
  const bool ready = desired.condition.status == Tristate::yes;
  // Pods from the time of another gate may still select the label, so it stays for as long as it is true.
  if (gate == Gate::labels) return {.capable = was.capable && ready};

  const bool open = ready || devices_withheld;
  // A node that has never passed is not tainted for want of device rules: that would keep out the DRA driver.
  const bool guarded =
      was.capable || was.tainted || (gate == Gate::taint && desired.gpus.presence == GpuPresence::present);
  return {.tainted = guarded && !open, .capable = was.capable || (open && desired.gpus.any_ready)};
}

NodeEdit make_closed_gate_edit(const NodeView& node, Gate gate) {
  NodeEdit edit{.drop_labels = node.labels, .only_if_unchanged = true};
  if (gate == Gate::labels) return edit;
  const bool capable = edit.drop_labels.erase(kCapableLabel) > 0;
  if (capable || (gate == Gate::taint && node.labels.contains(kReadyGpusLabel))) edit.taint = true;
  return edit;
}

NodeEdit make_withdrawal_edit(const NodeView& node, Gate gate, const char* reason, std::string message,
                              Timestamp now) {
  const auto was = node.condition.value_or(NodeCondition{.changed_at = now});
  auto edit = make_closed_gate_edit(node, gate);
  edit.annotations = {{kBootAnnotation, std::nullopt}, {kSilenceAnnotation, std::nullopt}};
  edit.condition = NodeCondition{{Tristate::unknown, reason, std::move(message)},
                                 was.heartbeat_at,
                                 was.text.status == Tristate::unknown ? was.changed_at : now};
  return edit;
}

}  // namespace dmaready
