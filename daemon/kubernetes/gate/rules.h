#pragma once

// When a Node has the taint and the stable label. Pure.

#include <string>

#include "daemon/config/kubernetes.h"
#include "daemon/kubernetes/client/node.h"

namespace dmaready {

struct GateState {
  bool tainted = false;
  bool capable = false;

  bool operator==(const GateState&) const = default;
};

// `devices_withheld` says that a rule covers each GPU that is not ready.
GateState decide_gate(Gate gate, const DesiredState& desired, GateState was, bool devices_withheld);

// Drops the labels that are results, and closes the gate. It is refused if the Node has changed meanwhile.
NodeEdit make_closed_gate_edit(const NodeView& node, Gate gate);

// The same for a Node that no daemon looks after any more, with a condition that says why.
NodeEdit make_withdrawal_edit(const NodeView& node, Gate gate, const char* reason, std::string message,
                              Timestamp now);

}  // namespace dmaready
