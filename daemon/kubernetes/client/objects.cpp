#include "daemon/kubernetes/client/objects.h"

#include <algorithm>
#include <array>

#include "core/base/json.h"
#include "core/base/text.h"
#include "daemon/kubernetes/client/reply.h"

namespace dmaready {
namespace {

constexpr const char* kConditionType = "GpuRdmaReady";
constexpr std::array<std::string_view, 3> kConditionStatuses{"Unknown", "False", "True"};  // by Tristate

NodeCondition parse_condition(const Json& condition) {
  const auto time = [&](const char* key) {
    return parse_time(get_text_member(condition, key)).value_or(Timestamp());
  };
  const auto index = std::ranges::find(kConditionStatuses, get_text_member(condition, "status")) -
                     kConditionStatuses.begin();
  const auto status =
      index < std::ssize(kConditionStatuses) ? static_cast<Tristate>(index) : Tristate::unknown;
  return {{status, get_text_member(condition, "reason"), get_text_member(condition, "message")},
          time("lastHeartbeatTime"),
          time("lastTransitionTime")};
}

// The kubelet has no field or reason for this, only these words in its Ready condition.
bool announces_shutdown(const Json& condition) {
  return get_text_member(condition, "type") == "Ready" && get_text_member(condition, "status") == "False" &&
         get_text_member(condition, "message").contains("node is shutting down");
}

NodeView parse_node(const Json& node, const std::string& prefix) {
  const Json& metadata = node.at("metadata");
  const Json& status = get_member(node, "status");
  const Json& annotations = get_member(metadata, "annotations");
  NodeView view{.name = metadata.at("name").get<std::string>(),
                .uid = get_text_member(metadata, "uid"),
                .version = get_text_member(metadata, "resourceVersion"),
                .running_boot = get_text_member(get_member(status, "nodeInfo"), "bootID"),
                .result_boot = get_text_member(annotations, prefix + kBootAnnotation),
                .silence_note = get_text_member(annotations, prefix + kSilenceAnnotation)};
  for (const auto& label : get_member(metadata, "labels").items()) {
    if (!label.key().starts_with(prefix)) continue;
    const auto name = label.key().substr(prefix.size());
    if (is_our_label(name)) view.labels[name] = label.value().get<std::string>();
  }
  for (const Json& condition : get_member(status, "conditions")) {
    if (get_text_member(condition, "type") == kConditionType) view.condition = parse_condition(condition);
    if (announces_shutdown(condition)) view.shutting_down = true;
  }
  Json others = Json::array();
  for (const Json& taint : get_member(get_member(node, "spec"), "taints")) {
    if (get_text_member(taint, "key") == prefix + kNotReadyTaint &&
        get_text_member(taint, "effect") == "NoSchedule") {
      view.tainted = true;
    } else {
      others.push_back(taint);
    }
  }
  view.other_taints = to_text(others);
  return view;
}

}  // namespace

ApiResult<NodeView> read_node(std::string_view text, const std::string& prefix) {
  return read_reply(text, [&](const Json& node) { return parse_node(node, prefix); });
}

ApiResult<NodePage> read_node_page(std::string_view text, const std::string& prefix) {
  return read_reply(text, [&](const Json& list) {
    NodePage page{.next = get_text_member(get_member(list, "metadata"), "continue")};
    for (const Json& node : list.at("items")) page.nodes.push_back(parse_node(node, prefix));
    return page;
  });
}

ApiResult<bool> list_has_items(std::string_view text) {
  return read_reply(text, [](const Json& list) {
    return !list.at("items").empty() || !get_text_member(get_member(list, "metadata"), "continue").empty();
  });
}

std::string format_refusal_message(std::string_view text) {
  constexpr std::size_t kMaxValue = 500;
  const auto message =
      read_reply(text, [](const Json& status) { return get_text_member(status, "message"); });
  return sanitize_text((message ? std::string_view(*message) : text).substr(0, kMaxValue));
}

std::string make_labels_object(const NodeView& node, const Labels& labels, const std::string& boot_id,
                               const std::string& prefix) {
  // With the uid, an apply cannot bring a deleted Node back.
  Json metadata{{"name", node.name}, {"uid", node.uid}};
  for (const auto& [name, value] : labels) metadata["labels"][prefix + name] = value;
  if (!boot_id.empty()) metadata["annotations"][prefix + kBootAnnotation] = boot_id;
  return to_text({{"apiVersion", "v1"}, {"kind", "Node"}, {"metadata", metadata}});
}

std::string make_edit_patch(const NodeView& node, const NodeEdit& edit, const std::string& prefix) {
  Json patch = Json::object();
  if (edit.only_if_unchanged) patch["metadata"]["resourceVersion"] = node.version;
  for (const auto& [name, value] : edit.drop_labels) patch["metadata"]["labels"][prefix + name] = nullptr;
  for (const auto& [name, value] : edit.annotations) patch["metadata"]["annotations"][prefix + name] = value;
  if (edit.drop_condition) {
    patch["status"]["conditions"][0] = {{"type", kConditionType}, {"$patch", "delete"}};
  } else if (const auto& condition = edit.condition) {
    patch["status"]["conditions"][0] = {
        {"type", kConditionType},
        {"status", kConditionStatuses[static_cast<std::size_t>(condition->text.status)]},
        {"reason", condition->text.reason},
        {"message", condition->text.message},
        {"lastHeartbeatTime", format_time(condition->heartbeat_at)},
        {"lastTransitionTime", format_time(condition->changed_at)}};
  }
  return to_text(patch);
}

std::string make_taint_patch(const NodeView& node, bool tainted, const std::string& prefix) {
  Json taints = Json::parse(node.other_taints);
  if (tainted) taints.push_back({{"key", prefix + kNotReadyTaint}, {"effect", "NoSchedule"}});
  // Any patch replaces the whole list, so it must fail if somebody has written since we read.
  return to_text({{"metadata", {{"resourceVersion", node.version}}}, {"spec", {{"taints", taints}}}});
}

std::string make_event_object(const NodeView& node, bool warning, const std::string& reason,
                              const std::string& message, Timestamp now) {
  const Json subject{{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid}};
  return to_text({{"apiVersion", "v1"},
                  {"kind", "Event"},
                  {"metadata", {{"generateName", "dmaready-"}}},
                  {"involvedObject", subject},
                  {"source", {{"component", "dmaready"}, {"host", node.name}}},
                  {"type", warning ? "Warning" : "Normal"},
                  {"reason", reason},
                  {"message", message},
                  {"firstTimestamp", format_time(now)},
                  {"lastTimestamp", format_time(now)},
                  {"count", 1}});
}

}  // namespace dmaready
