#include "daemon/transfers/fabric/messages.h"

#include <random>

#include <gmock/gmock.h>

#include "daemon/transfers/fabric/settings.h"

namespace dmaready {
namespace {

SessionRequest usual_request() {
  return {{Purpose::witness, RailHealth::passed, Reach::near, 3},
          {7, "node1", "leaf1", {.passed_ago = Seconds(2)}},
          9840,
          {{"nic0:1"}},
          0};
}

TEST(SessionMessages, ComeBackAsTheyWereSent) {
  const std::string request = encode(usual_request());
  EXPECT_EQ(encode(decode_session_request(request).value()), request);
  const std::string response =
      encode(SessionResponse{Refusal::job, "busy", usual_request().from, {1, 2}, {{"::1", 80}}});
  EXPECT_EQ(encode(decode_session_response(response).value()), response);
}

TEST(SessionMessages, APeersWordsAreMadeShortAndPrintable) {
  SessionRequest request = usual_request();
  request.from.node = "a\n\x1b[31m" + std::string(5000, 'x');
  const std::string node = decode_session_request(encode(request)).value().from.node;
  EXPECT_LT(node.size(), 260);
  EXPECT_EQ(node, sanitize_text(node));
}

TEST(SessionMessages, WhatIsDamagedIsRefusedOrStillNamesARail) {
  std::mt19937 random(1);
  for (int turn = 0; turn < 2000; ++turn) {
    std::string line = encode(usual_request());
    line.replace(random() % line.size(), random() % 3, 1, "019-e[{\",}x"[random() % 11]);
    if (const auto request = decode_session_request(line)) {
      EXPECT_LT(request->rail, request->rails.size()) << line;
    }
  }
  SessionRequest crowded = usual_request();
  crowded.rails.resize(kMaxRails + 1);
  EXPECT_FALSE(decode_session_request(encode(crowded)));
  EXPECT_FALSE(decode_session_request(std::string(30000, '[')));
}

TEST(FabricSettings, PeersAreReadAsPeopleWriteThem) {
  for (const auto& [text, host, port] : {std::tuple("node2", "node2", 0),
                                         {"node2:80", "node2", 80},
                                         {"2001:db8::2", "2001:db8::2", 0},
                                         {"[2001:db8::2]:80", "2001:db8::2", 80},
                                         {"[::1]", "::1", 0}}) {
    EXPECT_EQ(parse_peer(text).value().host, host);
    EXPECT_EQ(parse_peer(text).value().port, port);
  }
  for (const char* bad : {"", "node2:", "a b", "node[1-4]", "node2:x"}) EXPECT_FALSE(parse_peer(bad)) << bad;
}

TEST(FabricSettings, TheClosestNameGivesARailItsLeaf) {
  const PerRail leaves = PerRail::parse("all, nic0=one, nic0:2 = two").value();
  EXPECT_EQ(leaves.get_for_port({.name = "nic0", .number = 1}), "one");
  EXPECT_EQ(leaves.get_for_port({.name = "nic0", .number = 2}), "two");
  EXPECT_EQ(leaves.get_for_port({.name = "nic1", .number = 1}), "all");
}

TEST(Peers, EachRailOfEachNodeHasItsOwnSeed) {
  std::set<std::uint64_t> seeds;
  for (const char* node : {"gpu01", "gpu02"}) {
    for (const char* card : {"05:00.0", "06:00.0"}) {
      for (const int number : {1, 2})
        seeds.insert(compute_rail_seed(node, {PciAddress::parse(card), "", number}));
    }
    for (const char* name : {"rxe0", "rxe1"}) seeds.insert(compute_rail_seed(node, {std::nullopt, name, 1}));
  }
  EXPECT_EQ(seeds.size(), 12);
}

}  // namespace
}  // namespace dmaready
