#include "daemon/kubernetes/client/objects.h"

#include <random>

#include <gtest/gtest.h>

#include "core/base/json.h"

namespace dmaready {
namespace {

constexpr std::string_view kNodeText = R"({
  "metadata": {"name": "n", "uid": "u", "resourceVersion": "7", "managedFields": [{"f:a": {}}],
               "labels": {"p/ready": "true", "p/theirs": "1", "q/ready": "false"},
               "annotations": {"p/boot-id": "old"}},
  "status": {"nodeInfo": {"bootID": "new"}, "conditions": [
    {"type": "GpuRdmaReady", "status": "False", "reason": "PortDown",
     "lastHeartbeatTime": "1970-01-01T00:01:00Z", "lastTransitionTime": null},
    {"type": "Ready", "status": "True"}]}})";

TEST(KubernetesObjects, OnlyOurPartOfANodeIsRead) {
  const auto node = read_node(kNodeText, "p/").value();
  EXPECT_EQ(node.labels, (Labels{{"ready", "true"}}));
  EXPECT_EQ(node.result_boot + node.running_boot + node.version, "oldnew7");
  EXPECT_EQ(node.condition->text, (ConditionText{Tristate::no, "PortDown"}));
  EXPECT_EQ(node.condition->heartbeat_at, Timestamp(std::chrono::minutes(1)));
  EXPECT_FALSE(read_node(R"({"metadata": {"name": "bare"}})", "p/").value().condition);
}

TEST(KubernetesObjects, ATaintIsWrittenOnlyOverTheVersionThatWasRead) {
  const auto node = read_node(R"({"metadata": {"name": "n", "resourceVersion": "7"}, "spec": {"taints": [
    {"key": "p/not-ready", "effect": "NoSchedule"}, {"key": "p/not-ready", "effect": "NoExecute", "new": 1}]}})",
                              "p/")
                        .value();
  EXPECT_TRUE(node.tainted);
  EXPECT_EQ(Json::parse(make_taint_patch(node, false, "p/")),
            Json::parse(R"({"metadata": {"resourceVersion": "7"},
    "spec": {"taints": [{"key": "p/not-ready", "effect": "NoExecute", "new": 1}]}})"));
}

TEST(KubernetesObjects, ADamagedReplyIsAnErrorOrANode) {
  EXPECT_FALSE(read_node(std::string(100'000, '['), "p/"));
  EXPECT_FALSE(read_node(R"({"metadata": {"name": 7}})", "p/"));
  std::minstd_rand random(3);
  for (int round = 0; round < 2000; ++round) {
    std::string text(kNodeText);
    text[random() % text.size()] = static_cast<char>(random());
    const auto node = read_node(text, "p/");
    ASSERT_TRUE(node ? node->labels.size() <= 1 : node.error().message.starts_with("unexpected reply"));
  }
}

}  // namespace
}  // namespace dmaready
