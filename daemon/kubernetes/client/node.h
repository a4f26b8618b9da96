#pragma once

// Our part of a Node, and changes to it.

#include <map>
#include <optional>
#include <string>

#include "core/base/clock.h"
#include "daemon/kubernetes/client/labels.h"

namespace dmaready {

// Annotations, under the label prefix.
inline constexpr const char* kBootAnnotation = "boot-id";           // the boot that the labels describe
inline constexpr const char* kSilenceAnnotation = "old-heartbeat";  // the clean-up job's note to its next run

// The key of our taint on Nodes and devices, under the label prefix. Its effect is always NoSchedule.
inline constexpr const char* kNotReadyTaint = "not-ready";

struct NodeCondition {
  ConditionText text;
  Timestamp heartbeat_at;
  Timestamp changed_at;
};

struct NodeView {
  std::string name;
  std::string uid;
  std::string version;
  std::string running_boot;  // as the kubelet reports it
  Labels labels;
  std::string result_boot;   // kBootAnnotation
  std::string silence_note;  // kSilenceAnnotation
  std::optional<NodeCondition> condition;
  bool tainted = false;
  std::string other_taints = "[]";  // as JSON, to be written back as they are
  bool shutting_down = false;
};

// One atomic write, and another if the taint changes.
struct NodeEdit {
  Labels drop_labels;  // only the names count
  std::map<std::string, std::optional<std::string>> annotations;
  std::optional<NodeCondition> condition;
  bool drop_condition = false;
  std::optional<bool> taint;
  bool only_if_unchanged = false;  // else it is refused as a conflict
};

}  // namespace dmaready
