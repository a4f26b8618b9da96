#include "benchmarks/rdma/peer/messages.h"

#include <algorithm>
#include <bit>
#include <random>

#include <gtest/gtest.h>

#include "benchmarks/rdma/peer/perftest_records.h"

namespace dmaready {
namespace {

GidBytes random_gid(std::mt19937_64& dice) {
  const auto last = static_cast<std::uint8_t>(dice());
  const auto net = static_cast<std::uint8_t>(dice() % 3);
  const std::array<GidBytes, 3> kinds = {{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 198, 18, net, last},
                                          {0x20, 0x01, 0x0d, 0xb8, net, last},
                                          {0xfe, 0x80, 0, 0, 0, 0, 0, 0, net, last, 1}}};
  return kinds[dice() % kinds.size()];
}

Endpoint random_endpoint(std::mt19937_64& dice) {
  Endpoint end{.roce = true, .global = true, .mtu = static_cast<ibv_mtu>(1 + dice() % 5), .reads_served = 16};
  for (int index = 0, count = 1 + static_cast<int>(dice() % 5); index < count; ++index) {
    const GidBytes gid = random_gid(dice);
    end.gids.push_back({gid, index, compute_gid_rank(gid, dice() % 2 == 0, true)});
  }
  std::ranges::stable_sort(end.gids, std::greater(), &PortGid::rank);
  return end;
}

Hello random_hello(std::mt19937_64& dice, std::size_t flows) {
  Hello hello{.traffic = dice(), .endpoint = random_endpoint(dice), .probes = {dice(), 7}, .seed = dice()};
  for (std::size_t flow = 0; flow < flows; ++flow) {
    hello.queue_pairs.push_back(dice() & kMaxPacketNumber);
    hello.flow_labels.push_back(dice() & kMaxFlowLabel);
  }
  return hello;
}

TEST(PeerMessages, TheLargestHelloFitsARelayAndComesBackTheSame) {
  std::mt19937_64 dice(1);
  const std::string text = encode(random_hello(dice, 1024));
  EXPECT_LE(text.size(), Relay::kMaxValue);
  EXPECT_EQ(encode(decode_hello(text).value()), text);
}

TEST(PeerMessages, ADamagedHelloIsRefusedOrStillWithinWhatVerbsTake) {
  std::mt19937_64 dice(2);
  int taken = 0;
  for (int round = 0; round < 400; ++round) {
    std::string text = encode(random_hello(dice, 2));
    text.insert(dice() % text.size(), 1, "0123456789-.e\"["[dice() % 15]);
    const auto hello = decode_hello(text);
    if (!hello) continue;
    ++taken;
    EXPECT_LE(std::ranges::max(hello->queue_pairs), kMaxPacketNumber) << text;
    EXPECT_LE(std::ranges::max(hello->flow_labels), kMaxFlowLabel) << text;
    EXPECT_LE(hello->endpoint.mtu, IBV_MTU_4096) << text;
  }
  EXPECT_GT(taken, 0);
}

TEST(PeerMessages, TheOtherEndCannotCondemnThisNodeOrClaimAnAbsurdRate) {
  EXPECT_FALSE(decode_turn(R"({"fault":{"reason":"data_mismatch","message":""}})"));
  EXPECT_FALSE(decode_turn(R"({"timed":{"bytes_per_second":-1,"figures":{}}})"));
  EXPECT_FALSE(decode_turn(R"({"timed":{"bytes_per_second":1e300,"figures":{}}})"));
  EXPECT_EQ(decode_turn(R"({"fault":{"reason":"no_route","message":"\u001b[31m"}})")->fault->message,
            " [31m");
}

TEST(PeerRoutes, BothEndsChooseTheSameTwoAddresses) {
  std::mt19937_64 dice(3);
  for (int round = 0; round < 2000; ++round) {
    const Endpoint leader = random_endpoint(dice);
    const Endpoint follower = random_endpoint(dice);
    const auto out = find_route_between(leader, follower, {.end = RdmaEnd::leader});
    const auto back = find_route_between(follower, leader, {.end = RdmaEnd::follower});
    ASSERT_EQ(out.has_value(), back.has_value());
    if (!out) {
      EXPECT_EQ(out.error(), back.error());
      continue;
    }
    EXPECT_EQ(std::tuple(out->here, out->there, out->mtu), std::tuple(back->there, back->here, back->mtu));
    const auto source = std::ranges::find(leader.gids, out->address.grh.sgid_index, &PortGid::index);
    EXPECT_EQ(source->bytes, std::bit_cast<GidBytes>(back->address.grh.dgid));
  }
}

TEST(PerftestKeys, BothFormsComeBackTheSameAndNoShorterOneIsTaken) {
  std::mt19937_64 dice(4);
  for (int round = 0; round < 200; ++round) {
    const auto number = static_cast<std::uint32_t>(dice());
    PerftestKey key{
        static_cast<std::uint16_t>(dice()), 16, number >> 8, number & kMaxPacketNumber, {dice(), number}};
    if (round % 2 == 0) key.gid = random_gid(dice);
    const std::string record = encode(key);
    EXPECT_EQ(record.size(), key.gid ? PerftestKey::kLongBytes : PerftestKey::kShortBytes);
    EXPECT_EQ(encode(decode_perftest_key(record).value()), record);
    EXPECT_FALSE(decode_perftest_key(record.substr(1 + dice() % 40)));
  }
}

}  // namespace
}  // namespace dmaready
