#include "daemon/kubernetes/client/cluster.h"

#include <format>
#include <thread>
#include <tuple>

#include <spdlog/spdlog.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "daemon/http/target.h"
#include "daemon/kubernetes/client/objects.h"

namespace dmaready {
namespace {

constexpr int kNodesPerPage = 200;

std::string get_node_path(const std::string& name) { return "/api/v1/nodes/" + escape_url(name); }

}  // namespace

Cluster::Cluster(ApiServer api, std::string label_prefix, ThrottlePolicy when_busy)
    : api_(std::move(api)), prefix_(std::move(label_prefix) + "/"), when_busy_(when_busy) {}

ApiResult<std::string> Cluster::send(const HttpCall& call) {
  if (when_busy_ == ThrottlePolicy::fail) return api_.send(call, stop_);
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    std::this_thread::sleep_until(get_retry_time());
    auto body = api_.send(call, stop_);
    if (body || attempt == kAttempts || get_retry_time() <= std::chrono::steady_clock::now()) return body;
  }
}

ApiResult<NodeView> Cluster::call_on_node(const HttpCall& call) {
  const auto body = send(call);
  DMAREADY_TRY(body);
  return read_node(*body, prefix_);
}

ApiResult<NodeView> Cluster::get_node(const std::string& name, bool cached) {
  return call_on_node({"GET", get_node_path(name) + (cached ? "?resourceVersion=0" : "")});
}

ApiResult<std::vector<NodeView>> Cluster::list_nodes() {
  std::vector<NodeView> all;
  std::string next;
  do {
    const auto body =
        send({"GET", std::format("/api/v1/nodes?limit={}&continue={}", kNodesPerPage, escape_url(next))});
    DMAREADY_TRY(body);
    auto page = read_node_page(*body, prefix_);
    DMAREADY_TRY(page);
    all.append_range(page->nodes);
    next = page->next;
  } while (!next.empty());
  return all;
}

ApiResult<bool> Cluster::has_pods(const std::string& name_space, const std::string& selector) {
  return send({"GET", std::format("/api/v1/namespaces/{}/pods?limit=1&labelSelector={}",
                                  escape_url(name_space), escape_url(selector))})
      .and_then(list_has_items);
}

ApiResult<NodeView> Cluster::apply_labels(const NodeView& node, const Labels& labels,
                                          const std::string& boot_id) {
  return call_on_node({"PATCH", get_node_path(node.name) + "?fieldManager=dmaready&force=true",
                       "application/apply-patch+yaml", make_labels_object(node, labels, boot_id, prefix_)});
}

ApiResult<NodeView> Cluster::set_taint(const NodeView& node, bool tainted) {
  if (node.tainted == tainted) return node;
  auto changed = call_on_node({"PATCH", get_node_path(node.name) + "?fieldManager=dmaready-taint",
                               "application/merge-patch+json", make_taint_patch(node, tainted, prefix_)});
  if (changed) spdlog::info("node {}: taint {}", sanitize_text(node.name), tainted ? "added" : "removed");
  return changed;
}

ApiResult<NodeView> Cluster::edit_node(const NodeView& node, const NodeEdit& edit) {
  if (!edit.taint) return patch_status(node, edit);
  if (!*edit.taint) {
    return patch_status(node, edit).and_then([this](const NodeView& bare) { return set_taint(bare, false); });
  }
  auto tainted = set_taint(node, true);
  if (tainted) return patch_status(*tainted, edit);
  if (tainted.error().is_denial()) {
    NodeEdit instead = edit;
    instead.drop_labels.emplace(kCapableLabel, "");
    std::ignore = patch_status(node, instead);
  }
  return tainted;
}

ApiResult<NodeView> Cluster::patch_status(const NodeView& node, const NodeEdit& edit) {
  // The status subresource takes labels and annotations too. A plain merge patch would erase the other
  // conditions.
  return call_on_node({"PATCH", get_node_path(node.name) + "/status?fieldManager=dmaready-status",
                       "application/strategic-merge-patch+json", make_edit_patch(node, edit, prefix_)});
}

void Cluster::record_event(const NodeView& node, bool warning, const std::string& reason,
                           const std::string& message) {
  spdlog::info("node {}: {}: {}", sanitize_text(node.name), reason, message);
  // Nodes have no namespace, so their Events live in the default one.
  const auto sent = send({"POST", "/api/v1/namespaces/default/events", "application/json",
                          make_event_object(node, warning, reason, message, ClockReading::now().time)});
  if (!sent) spdlog::warn("cannot record an Event: {}", sent.error().message);
}

}  // namespace dmaready
