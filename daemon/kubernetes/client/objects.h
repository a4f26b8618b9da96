#pragma once

// Kubernetes objects to and from JSON. `prefix` ends in its slash.

#include <string>
#include <string_view>
#include <vector>

#include "daemon/kubernetes/client/api.h"
#include "daemon/kubernetes/client/node.h"

namespace dmaready {

struct NodePage {
  std::vector<NodeView> nodes;
  std::string next;  // empty on the last page
};

ApiResult<NodeView> read_node(std::string_view text, const std::string& prefix);
ApiResult<NodePage> read_node_page(std::string_view text, const std::string& prefix);
ApiResult<bool> list_has_items(std::string_view text);

// The server's explanation, as one short line.
std::string format_refusal_message(std::string_view text);

std::string make_labels_object(const NodeView& node, const Labels& labels, const std::string& boot_id,
                               const std::string& prefix);
std::string make_edit_patch(const NodeView& node, const NodeEdit& edit, const std::string& prefix);
std::string make_taint_patch(const NodeView& node, bool tainted, const std::string& prefix);
std::string make_event_object(const NodeView& node, bool warning, const std::string& reason,
                              const std::string& message, Timestamp now);

}  // namespace dmaready
