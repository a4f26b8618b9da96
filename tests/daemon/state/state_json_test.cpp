#include <random>

#include "tests/daemon/node.h"

namespace dmaready {
namespace {

Json stored_with_corruption() {
  Node node(2, {{"storage-dir", "/a"}});
  node.fates[1] = corrupt();
  node.run().scheduler->pause(1h, node.now);
  EXPECT_EQ(encode_state(decode_state(encode_state(node.scheduler->get_state())).value()),
            encode_state(node.scheduler->get_state()));
  return parse_json(encode_state(node.scheduler->get_state()));
}

TEST(StateFormat, DamageIsRefusedOrSkippedWithoutCrashing) {
  const std::string text = to_text(stored_with_corruption());
  std::mt19937 random(1);
  Node node;
  for (int round = 0; round < 100; ++round) {
    EXPECT_FALSE(decode_state(text.substr(0, random() % text.size())));
    std::string damaged = text;
    damaged[random() % text.size()] = static_cast<char>(' ' + random() % 95);
    if (auto state = decode_state(damaged)) {
      node.scheduler.emplace(node.settings, node.kinds, std::move(*state), node.scan, node.now, 1);
      node.fates[1] = put_off(Reason::gpu_busy);
      EXPECT_NE(node.run().ready(), Tristate::yes);
    }
  }
  EXPECT_FALSE(decode_state(std::string(1 << 20, '[')));
}

TEST(StateFormat, WhatALaterReleaseAddedCostsNothingAndIsWrittenBack) {
  Json stored = stored_with_corruption();
  const State whole = decode_state(to_text(stored)).value();
  stored["version"] = kStateVersion + 1;
  stored["novelty"] = {1, 2};
  stored["kinds"]["teleport"] = "its own";
  for (const char* list : {"records", "series"}) {
    stored[list].push_back(stored[list][0]);
    stored[list].back()["subject"]["name"] = "teleport";
  }
  stored["corruption"][0]["finding"]["mode"] = "quantum";

  const State read = decode_state(to_text(stored)).value();
  EXPECT_EQ(read.records, whole.records);
  EXPECT_EQ(read.history, whole.history);
  EXPECT_EQ(read.paused_until, whole.paused_until);
  EXPECT_EQ(read.corruption.entries.at(0).finding.subject.gpu, Node::gpu(1));
  const Json again = parse_json(encode_state(read));
  for (const char* key : {"novelty", "kinds"}) EXPECT_EQ(again[key], stored[key]);
  for (const char* list : {"records", "series"}) EXPECT_EQ(again[list][0], stored[list].back());
}

TEST(StateFormat, CorruptionInAKindOfTestThatIsNotKnownStillFailsItsGpu) {
  for (const char* name : {"teleport", "platform"}) {
    Json stored = stored_with_corruption();
    stored["corruption"][0]["finding"].update({{"name", name}, {"fault", "container"}});
    stored.erase("paused_until");
    Node node;
    node.scheduler.emplace(node.settings, node.kinds, decode_state(to_text(stored)).value(), node.scan,
                           node.now, 1);
    node.run().retest();
    EXPECT_THAT(node.published.summary, testing::ContainsRegex("0000:02:00.0.*data_mismatch"));
  }
}

TEST(StateFormat, AResultWithAFailureThatIsNotKnownIsNoPass) {
  Json stored = stored_with_corruption();
  stored["records"][0]["result"]["observations"].push_back({{"status", "fail"}, {"reason", "melted"}});
  const State read = decode_state(to_text(stored)).value();
  EXPECT_EQ(read.records.size(), stored["records"].size() - 1);
  EXPECT_EQ(read.corruption.entries.size(), 1);
}

}  // namespace
}  // namespace dmaready
