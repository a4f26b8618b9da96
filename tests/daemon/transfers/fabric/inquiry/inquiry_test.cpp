#include <gmock/gmock.h>

#include "tests/rigs/simulation/rail.h"

namespace dmaready {
namespace {

using testing::HasSubstr;
using PortFault = SimulatedRail::Fault;

// Each case runs on many seeds, with the fault there from the first start and with it coming later.
void on_many_fleets(SimulatedRail::Shape shape, const std::function<void(SimulatedRail&)>& test) {
  for (std::uint32_t seed = 0; seed < (shape.nodes > 16 ? 4 : 20) && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SimulatedRail rail(shape, seed);
    if (seed % 2 == 1) rail.sweep();
    test(rail);
  }
}

void expect_others_pass(const SimulatedRail& rail, std::size_t first = 1) {
  for (std::size_t node = first; node < rail.ports.size(); ++node) {
    EXPECT_TRUE(rail.ports[node].busy || rail.ports[node].passes()) << node;
    EXPECT_EQ(rail.ports[node].blame(), std::nullopt) << node;
  }
}

std::string message_of(const SimulatedRail::Port& port) { return port.result.value().back().get_message(); }

TEST(Inquiry, EveryPortOfAHealthyFleetPassesWithFewSessions) {
  for (const std::size_t nodes : {2, 3, 4, 64}) {
    on_many_fleets({nodes}, [nodes](SimulatedRail& rail) {
      rail.sweep();
      expect_others_pass(rail, 0);
      std::size_t sessions = 0;
      for (const auto& port : rail.ports) sessions += port.sessions;
      EXPECT_LE(sessions, 2 * nodes);
    });
  }
}

TEST(Inquiry, ACutPortIsBlamedAloneAndClearedOnceMended) {
  for (const std::size_t nodes : {3, 4, 64}) {
    on_many_fleets({nodes}, [](SimulatedRail& rail) {
      rail.ports[0].fault = PortFault::cut;
      rail.sweep();
      ASSERT_EQ(rail.ports[0].blame(), Blame::node);
      EXPECT_THAT(message_of(rail.ports[0]), HasSubstr("or its switch"));
      expect_others_pass(rail);
      rail.ports[0].fault = PortFault::none;
      rail.retest(0);
      expect_others_pass(rail, 0);
    });
  }
}

TEST(Inquiry, AWitnessOnTheSameLeafRulesOutTheSwitch) {
  on_many_fleets({.nodes = 64, .knows_leaves = true}, [](SimulatedRail& rail) {
    rail.ports[0].fault = PortFault::cut;
    rail.sweep();
    ASSERT_EQ(rail.ports[0].blame(), Blame::node);
    EXPECT_THAT(message_of(rail.ports[0]), testing::Not(HasSubstr("switch")));
  });
}

TEST(Inquiry, ACutPortIsBlamedThoughItsOnlyLeafMateWasItsFirstPartner) {
  on_many_fleets({4, 2, true}, [](SimulatedRail& rail) {
    rail.ports[0].fault = PortFault::cut;
    rail.retest(0, 1);
    EXPECT_EQ(rail.ports[0].blame(), Blame::node);
  });
}

TEST(Inquiry, BlameOutlastsTheWitnesses) {
  on_many_fleets({4}, [](SimulatedRail& rail) {
    rail.ports[0].fault = PortFault::cut;
    rail.sweep();
    for (const std::size_t node : {3, 2, 1}) {
      rail.ports[node].busy = true;
      rail.sweep();
      EXPECT_EQ(rail.ports[0].blame(), Blame::node);
      expect_others_pass(rail);
    }
  });
}

TEST(Inquiry, TwoBlamedPortsClearEachOther) {
  on_many_fleets({6}, [](SimulatedRail& rail) {
    rail.ports[0].fault = rail.ports[1].fault = PortFault::cut;
    rail.sweep();
    ASSERT_TRUE(rail.ports[0].condemned_at && rail.ports[1].condemned_at);
    expect_others_pass(rail, 2);
    for (auto& port : rail.ports) port.busy = std::exchange(port.fault, PortFault::none) == PortFault::none;
    rail.sweep();
    expect_others_pass(rail, 0);
  });
}

TEST(Inquiry, NobodyIsBlamedWithoutWitnesses) {
  for (const std::size_t nodes : {2, 4, 64}) {
    on_many_fleets({nodes}, [nodes](SimulatedRail& rail) {
      rail.down_everywhere = nodes > 2;
      rail.ports[0].fault = PortFault::cut;
      rail.sweep();
      for (const auto& port : rail.ports) {
        EXPECT_EQ(port.blame(), Blame::undetermined);
        EXPECT_EQ(port.result.value().back().get_status(), Status::warn);
        EXPECT_FALSE(port.passes());
      }
      rail.down_everywhere = false;
      rail.ports[0].fault = PortFault::none;
      rail.sweep();
      expect_others_pass(rail, 0);
    });
  }
}

TEST(Inquiry, AnOutageThatEndsInMidRoundCondemnsNobody) {
  for (const std::size_t nodes : {3, 4, 8}) {
    on_many_fleets({nodes}, [](SimulatedRail& rail) {
      rail.down_everywhere = true;
      rail.after(Seconds(10 + rail.random() % 20), [&rail] { rail.down_everywhere = false; });
      rail.retest(0);
      for (const auto& port : rail.ports) {
        EXPECT_FALSE(port.was_condemned);
        EXPECT_NE(port.blame(), Blame::fabric);
      }
    });
  }
}

TEST(Inquiry, DeadAndDoubleEntriesDoNotHideACutPortAmongThree) {
  for (const bool dual_stack : {false, true}) {
    on_many_fleets({.nodes = 3, .dual_stack = dual_stack, .dead_entries = 1}, [](SimulatedRail& rail) {
      rail.ports[0].fault = PortFault::cut;
      rail.sweep();
      EXPECT_EQ(rail.ports[0].blame(), Blame::node);
      expect_others_pass(rail);
    });
  }
}

TEST(Inquiry, AFleetFallsQuietWhenEveryLeafHasABadUplink) {
  SimulatedRail rail({64, 8}, 1);
  for (std::size_t leaf = 0; leaf < 8; ++leaf) rail.bad_uplinks[leaf] = 1;
  rail.sweep();
  for (const auto& port : rail.ports) {
    EXPECT_LT(port.sessions, 100);
    EXPECT_FALSE(port.was_condemned);
  }
}

TEST(Inquiry, AFleetFallsQuietWhenEveryPortCorrupts) {
  for (const std::size_t nodes : {2, 3, 8}) {
    on_many_fleets({nodes}, [](SimulatedRail& rail) {
      for (auto& port : rail.ports) port.fault = PortFault::corrupts;
      rail.sweep();
      rail.sweep();
      for (const auto& port : rail.ports) {
        EXPECT_TRUE(port.past.corruption);
        EXPECT_LT(port.sessions, 12);
      }
    });
  }
}

TEST(Inquiry, APartnerThatIsBlamedBeforeTheRepeatIsNotAskedAgainAndAgain) {
  const PeerAddress partner{"partner", 1};
  Inquiry inquiry("", 1, Seconds(900));
  Uptime now;
  inquiry.begin(std::make_shared<const PeerList>(std::vector{partner}), {}, now);
  for (const RailHealth health : {RailHealth::passed, RailHealth::blamed}) {
    now += Seconds(5);
    const Measured failure{{{.problem = Problem{Status::fail, Reason::no_answer, "simulated"}}}};
    const SessionCriteria wish = std::get<Ask>(inquiry.next(now)).wish;
    inquiry.met({partner, {.instance = 2, .news = {health}}, wish, true, {}, failure, now});
  }
  const auto move = inquiry.next(now);
  EXPECT_FALSE(std::holds_alternative<Ask>(move) && std::get<Ask>(move).wish.is_session());
}

TEST(Inquiry, APortThatTwoCorruptingPeersAccusedIsClearedOnceBothShowItWithMore) {
  on_many_fleets({6}, [](SimulatedRail& rail) {
    rail.ports[0].fault = rail.ports[1].fault = PortFault::corrupts;
    for (const std::size_t accuser : {0, 1}) {
      for (std::size_t node = 0; node < 6; ++node) rail.ports[node].busy = node != accuser && node != 2;
      rail.retest(2);
    }
    ASSERT_TRUE(rail.ports[2].past.corrupts());
    for (auto& port : rail.ports) port.busy = false;
    rail.live(Seconds(6 * 3600));
    for (const auto& port : rail.ports)
      EXPECT_EQ(port.past.corruption.has_value(), port.fault == PortFault::corrupts);
  });
}

TEST(Inquiry, APeerThatRestartsIsNoSecondWitnessOfWrongData) {
  const Measured wrong{{{.problem = Problem{Status::fail, Reason::corrupt_in_transit, "simulated"}}}};
  RoundEvidence evidence;
  for (const std::uint64_t instance : {1, 2})
    evidence.trials.push_back({.address = {"partner", 1}, .peer = {instance, "partner"}, .measured = wrong});
  evidence.unmet = {Need::second_partner, Need::testimony};
  const Round round = std::get<Round>(decide(evidence).next);
  EXPECT_EQ(std::get<Measured>(round.outcome).observations.front().blame, Blame::undetermined);
}

TEST(Inquiry, ALeafThatIsCutOffIsTheFabricsFault) {
  for (const std::size_t leaf_size : {2, 16}) {
    on_many_fleets({leaf_size == 2 ? 4U : 96U, leaf_size, true}, [leaf_size](SimulatedRail& rail) {
      rail.bad_uplinks[0] = SimulatedRail::kSpines;
      rail.sweep();
      rail.retest(0, leaf_size);
      EXPECT_EQ(rail.ports[0].blame(), Blame::fabric);
      for (const auto& port : rail.ports) EXPECT_FALSE(port.condemned_at);
    });
  }
}

TEST(Inquiry, WitnessesOnOneLeafThatIsCutOffCondemnNobodyOutside) {
  on_many_fleets({12, 4, true}, [](SimulatedRail& rail) {
    rail.bad_uplinks[0] = SimulatedRail::kSpines;
    for (std::size_t node = 5; node < rail.ports.size(); ++node) rail.ports[node].busy = true;
    rail.sweep();
    EXPECT_FALSE(rail.ports[4].was_condemned);
    EXPECT_FALSE(rail.ports[4].passes());
  });
}

// A leaf that loses its uplinks loses its jobs too, so its nodes are the idle ones.
void cut_off_the_idle_leaf(SimulatedRail& rail, std::size_t idle_outside) {
  rail.bad_uplinks[0] = SimulatedRail::kSpines;
  for (std::size_t node = 16 + idle_outside; node < rail.ports.size(); ++node) rail.ports[node].busy = true;
}

TEST(Inquiry, PingsShowThatTheOnlyIdlePeersAreCutOff) {
  for (const SimulatedRail::Shape shape :
       {SimulatedRail::Shape{32}, {96}, {.nodes = 32, .infiniband = true}}) {
    for (const std::size_t idle_outside : {1, 3}) {
      on_many_fleets(shape, [idle_outside](SimulatedRail& rail) {
        cut_off_the_idle_leaf(rail, idle_outside);
        for (std::size_t node = 16; node < 16 + idle_outside; ++node) rail.retest(node);
        rail.sweep();
        for (std::size_t node = 16; node < 16 + idle_outside; ++node)
          EXPECT_FALSE(rail.ports[node].was_condemned);
      });
    }
  }
}

TEST(Inquiry, APortOnTheSmallSideOfASplitIsCondemnedThoughItsBusyNeighborsAnswer) {
  on_many_fleets({96}, [](SimulatedRail& rail) {
    rail.bad_uplinks[0] = SimulatedRail::kSpines;
    for (std::size_t node = 1; node < 16; ++node) rail.ports[node].busy = true;
    rail.retest(0);
    EXPECT_EQ(rail.ports[0].blame(), Blame::node);
  });
}

TEST(Inquiry, WithNoPingsThePortsOutsideASplitFindAndClearEachOther) {
  on_many_fleets({.nodes = 64, .infiniband = true, .pings = false}, [](SimulatedRail& rail) {
    cut_off_the_idle_leaf(rail, 2);
    for (const std::size_t node : {16, 17, 16}) rail.retest(node);
    EXPECT_FALSE(rail.ports[16].condemned_at || rail.ports[17].was_condemned);
  });
}

TEST(Inquiry, ThePortsOutsideASlowLeafFindEachOtherBeforeEitherIsBlamed) {
  on_many_fleets({256}, [](SimulatedRail& rail) {
    rail.slow_leaf = 0;
    for (std::size_t node = 18; node < rail.ports.size(); ++node) rail.ports[node].busy = true;
    rail.sweep();
    EXPECT_FALSE(rail.ports[16].was_condemned || rail.ports[17].was_condemned);
  });
}

TEST(Inquiry, ACutPortIsBlamedWithNoPingsAndWithOnlyTwoIdlePeers) {
  for (const bool infiniband : {false, true}) {
    on_many_fleets({.nodes = 12, .infiniband = infiniband, .pings = false}, [](SimulatedRail& rail) {
      rail.ports[0].fault = PortFault::cut;
      for (std::size_t node = 3; node < rail.ports.size(); ++node) rail.ports[node].busy = true;
      rail.retest(0);
      EXPECT_EQ(rail.ports[0].blame(), Blame::node);
    });
  }
}

TEST(Inquiry, APortWhosePingsAreAnsweredMustFailMoreOftenThanASilentOne) {
  for (const bool infiniband : {false, true}) {
    for (const auto fault : {PortFault::cut, PortFault::slow}) {
      on_many_fleets({.nodes = 12, .infiniband = infiniband}, [fault](SimulatedRail& rail) {
        rail.ports[0].fault = fault;
        rail.ports[0].sessions = 0;
        rail.retest(0);
        EXPECT_EQ(rail.ports[0].blame(), Blame::node);
        EXPECT_EQ(rail.ports[0].sessions >= 7, fault == PortFault::slow);
      });
    }
  }
}

TEST(Inquiry, WhereOthersFailByChanceThreeMoreFailuresDoNotOutweighAPing) {
  const Measured failure{{{.problem = Problem{Status::fail, Reason::no_answer, "simulated"}}}};
  RoundEvidence evidence{.failed_before = true, .confirmations = 3, .unmet = {Need::far_witness, Need::ally}};
  evidence.sample = {.peers = 3, .pinged = 3};
  for (const std::uint16_t peer : {1, 2, 3}) {
    evidence.trials.push_back(
        {.address = {"peer", peer}, .peer = {peer}, .measured = failure, .testimony = Testimony::sound});
    evidence.sample->answered[peer] = {"peer", peer};
  }
  EXPECT_TRUE(std::holds_alternative<Round>(decide(evidence).next));
  evidence.sample->flaky = 1;
  EXPECT_EQ(std::get<Wanted>(decide(evidence).next).need, Need::confirmation);
}

TEST(Inquiry, AFabricThatFailsByChanceCondemnsOnlyItsCutPort) {
  for (const double share : {0.2, 0.5}) {
    on_many_fleets({48}, [share](SimulatedRail& rail) {
      rail.chance_failures = share;
      rail.ports[0].fault = PortFault::cut;
      for (int sweep = 0; sweep < 3; ++sweep) rail.sweep();
      for (const auto& port : rail.ports) EXPECT_EQ(port.was_condemned, port.fault == PortFault::cut);
    });
  }
}

TEST(Inquiry, AFailureWithTheNamedPeerIsToldThoughWitnessesClearThisPort) {
  for (const auto fault : {PortFault::cut, PortFault::corrupts}) {
    on_many_fleets({4}, [fault](SimulatedRail& rail) {
      rail.ports[0].fault = fault;
      // The second time, that peer has been blamed.
      for (int turn = 0; turn < 2; ++turn) {
        rail.retest(1, 0);
        EXPECT_TRUE(rail.ports[1].passes());
        EXPECT_EQ(rail.ports[1].with_named_peer.value().status, Status::fail);
      }
      rail.retest(1, 2);
      EXPECT_EQ(rail.ports[1].with_named_peer, std::nullopt);
    });
  }
}

TEST(Inquiry, SomeFailingPathsAreTheFabricsFault) {
  for (const std::size_t nodes : {2, 4, 64}) {
    on_many_fleets({nodes, 1}, [nodes](SimulatedRail& rail) {
      rail.bad_uplinks[0] = 4;
      rail.sweep();
      EXPECT_EQ(rail.ports[0].blame(), Blame::fabric);
      if (nodes > 2) expect_others_pass(rail);
    });
  }
}

TEST(Inquiry, OneBadPathIsAWarningAtBothEnds) {
  on_many_fleets({4}, [](SimulatedRail& rail) {
    rail.bad_paths = {{0, 1}};
    rail.retest(0, 1);
    for (const std::size_t node : {0, 1}) {
      EXPECT_TRUE(rail.ports[node].passes());
      ASSERT_EQ(rail.ports[node].blame(), Blame::path);
      EXPECT_EQ(rail.ports[node].result.value().back().peer, node == 0 ? "node1" : "node0");
    }
  });
}

TEST(Inquiry, AWarningStaysWithThePortThatCausesIt) {
  on_many_fleets({6}, [](SimulatedRail& rail) {
    rail.sweep();
    rail.ports[0].fault = PortFault::lossy;
    rail.retest(0);
    EXPECT_TRUE(rail.ports[0].passes());
    EXPECT_EQ(rail.ports[0].blame(), Blame::node);
    expect_others_pass(rail);
    for (auto& port : rail.ports) port.fault = PortFault::lossy;
    rail.sweep();
  });
}

TEST(Inquiry, WrongDataCondemnsTheEndThatShowsItWithOthers) {
  for (const std::size_t nodes : {3, 4, 64}) {
    on_many_fleets({nodes}, [](SimulatedRail& rail) {
      rail.ports[0].fault = PortFault::corrupts;
      for (int sweep = 0; sweep < 2; ++sweep) {
        rail.sweep();
        EXPECT_TRUE(rail.ports[0].past.corruption);
        for (std::size_t node = 1; node < rail.ports.size(); ++node)
          EXPECT_FALSE(rail.ports[node].past.corruption) << node;
      }
    });
  }
}

TEST(Inquiry, SeveralPortsThatCorruptAndOneThatIsCutLeaveTwoHealthyOnesClear) {
  for (const std::size_t corrupting : {1, 2, 3}) {
    for (const std::size_t cut : {0, 1}) {
      on_many_fleets({corrupting + cut + 2}, [=](SimulatedRail& rail) {
        for (std::size_t node = 0; node < corrupting + cut; ++node)
          rail.ports[node].fault = node < cut ? PortFault::cut : PortFault::corrupts;
        rail.sweep();
        rail.retest(0);
        for (const auto& port : rail.ports) {
          EXPECT_EQ(port.past.corruption.has_value(), port.fault == PortFault::corrupts);
          EXPECT_EQ(port.was_condemned, port.fault != PortFault::none);
        }
      });
    }
  }
}

TEST(Inquiry, WrongDataThatStoodAgainstBothEndsIsDroppedAtOneWhenTheOtherShowsItAgain) {
  on_many_fleets({3}, [](SimulatedRail& rail) {
    rail.ports[0].fault = PortFault::corrupts;
    rail.ports[2].busy = true;
    rail.retest(1, 0);
    rail.retest(1, 0);
    ASSERT_TRUE(rail.ports[1].past.corruption);
    rail.ports[2].busy = false;
    rail.retest(0, 2);
    rail.retest(1, 2);
    for (const auto& port : rail.ports)
      EXPECT_EQ(port.past.corruption.has_value(), port.fault == PortFault::corrupts);
  });
}

TEST(Inquiry, WrongDataThatNoWitnessExplainsStandsAgainstBothEnds) {
  on_many_fleets({2}, [](SimulatedRail& rail) {
    rail.ports[0].fault = PortFault::corrupts;
    rail.sweep();
    for (const auto& port : rail.ports) EXPECT_TRUE(port.past.corruption);
  });
}

TEST(Inquiry, APortOnAnotherRailThanItsOrderSuggestsIsNotCondemned) {
  for (const auto fault : {PortFault::miscabled, PortFault::cut}) {
    SimulatedRail rail({.nodes = 8, .matched_by_rank = true}, 1);
    rail.ports[0].fault = fault;
    rail.sweep();
    EXPECT_EQ(rail.ports[0].result.value().back().get_reason(),
              fault == PortFault::cut ? Reason::no_answer : Reason::no_shared_rail);
    EXPECT_EQ(rail.ports[0].condemned_at.has_value(), fault == PortFault::cut);
    expect_others_pass(rail);
  }
}

TEST(Inquiry, APortTriesOnlyTheRailsThatItsSiblingsDoNotReach) {
  for (const auto fault : {PortFault::miscabled, PortFault::cut}) {
    SimulatedRail rail({.nodes = 8, .matched_by_rank = true}, 1);
    rail.ports[0].fault = fault;
    rail.ports[0].inquiry.recall_siblings({{1, 8}, {2, 8}, {4, 8}, {5, 8}, {6, 8}, {7, 8}});
    rail.retest(0);
    EXPECT_EQ(rail.ports[0].was_condemned, fault == PortFault::cut);
    EXPECT_THAT(rail.ports[0].other_rails_tried, testing::ElementsAre(3));
  }
}

TEST(Inquiry, APortWhosePlaceShiftsWhenAGpuGoesIsNotCondemned) {
  SimulatedRail rail({.nodes = 8, .matched_by_rank = true}, 1);
  rail.sweep();
  rail.ports[0].fault = PortFault::miscabled;
  rail.ports[0].rank = 2;
  rail.sweep();
  EXPECT_FALSE(rail.ports[0].was_condemned);
  expect_others_pass(rail);
}

TEST(Inquiry, LossThatEndsTheLadderEarlyCallsForASecondPartner) {
  const Observation lossy{RdmaMode::host, RdmaDirection::to_peer, Measurement{1e9},
                          Problem{Status::warn, Reason::packet_loss, "lost"}};
  const Decision decision = decide({.trials = {{.measured = {{lossy}}}}});
  EXPECT_EQ(std::get<Wanted>(decision.next).need, Need::second_partner);
}

TEST(Inquiry, ACutPortIsBlamedThoughAllItsWitnessesShareAnotherLeaf) {
  on_many_fleets({8, 4, true}, [](SimulatedRail& rail) {
    rail.ports[0].fault = PortFault::cut;
    for (const std::size_t node : {1, 2, 3}) rail.ports[node].busy = true;
    rail.retest(0);
    EXPECT_EQ(rail.ports[0].blame(), Blame::node);
  });
}

TEST(Inquiry, CutPortsAreFoundInAFleetWithFewIdleNodes) {
  for (const std::size_t nodes : {4, 32, 256}) {
    const std::size_t cut = nodes < 256 ? 2 : 1;
    const std::size_t idle = nodes < 256 ? 2 : 4;
    on_many_fleets({nodes}, [=](SimulatedRail& rail) {
      for (std::size_t node = 0; node < rail.ports.size(); ++node) {
        rail.ports[node].fault = node < cut ? PortFault::cut : PortFault::none;
        rail.ports[node].busy = node >= cut + idle;
      }
      rail.live(std::chrono::minutes(30));
      for (const auto& port : rail.ports) EXPECT_EQ(port.was_condemned, port.fault == PortFault::cut);
    });
  }
}

TEST(Inquiry, TwoLeavesWithABadUplinkBetweenThemSettleDown) {
  SimulatedRail rail({32, 16, true}, 1);
  rail.bad_uplinks[0] = 1;
  rail.live(std::chrono::hours(1));
  for (auto& port : rail.ports) port.sessions = 0;
  rail.live(std::chrono::hours(1));
  for (const auto& port : rail.ports) {
    EXPECT_LT(port.sessions, 120);
    EXPECT_FALSE(port.was_condemned);
  }
}

TEST(Inquiry, AFleetWhoseSpinesAllFailEndsWithNobodyCondemned) {
  SimulatedRail rail({32, 8}, 1);
  for (std::size_t leaf = 0; leaf < 4; ++leaf) rail.bad_uplinks[leaf] = SimulatedRail::kSpines;
  rail.live(std::chrono::hours(1));
  for (const auto& port : rail.ports) EXPECT_FALSE(port.condemned_at);
}

TEST(Inquiry, DeadEntriesDoNotCutTheSampleShort) {
  on_many_fleets({.nodes = 64, .dead_entries = 64}, [](SimulatedRail& rail) {
    cut_off_the_idle_leaf(rail, 1);
    rail.live(std::chrono::minutes(30));
    EXPECT_FALSE(rail.ports[16].was_condemned);
  });
}

TEST(Inquiry, PortsThatAreKnownToCorruptHoldNobodyElse) {
  on_many_fleets({5}, [](SimulatedRail& rail) {
    rail.ports[0].fault = rail.ports[1].fault = PortFault::corrupts;
    rail.sweep();
    rail.ports[3].busy = rail.ports[4].busy = true;
    rail.sweep();
    EXPECT_FALSE(rail.ports[2].past.corruption);
  });
}

TEST(Inquiry, BusyPeersAreNoEvidence) {
  SimulatedRail rail({64}, 1);
  for (auto& port : rail.ports) port.busy = &port != rail.ports.data();
  rail.sweep();
  EXPECT_EQ(rail.ports[0].result, std::nullopt);
  EXPECT_EQ(rail.ports[0].deferral.value().why.reason, Reason::no_idle_peer);
  EXPECT_LT(rail.ports[0].requests, 64);
}

TEST(Inquiry, NoMixOfFaultsAndJobsCondemnsAHealthyPortOrPassesACutOne) {
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    SimulatedRail rail({2 + random() % 20, 1 + random() % 8, random() % 2 == 0}, seed);
    const auto any_port = [&]() -> auto& { return rail.ports[random() % rail.ports.size()]; };
    for (int sweep = 0; sweep < 3; ++sweep) {
      for (auto& port : rail.ports) port.busy = random() % 4 == 0;
      if (random() % 2 == 0) any_port().fault = PortFault::cut;
      if (random() % 4 == 0) rail.bad_uplinks[0] = 1;
      rail.down_everywhere = false;
      if (random() % 4 == 0) rail.after(Seconds(random() % 20), [&] { rail.down_everywhere = true; });
      for (int job = 0; job < 2; ++job) rail.after(Seconds(random() % 20), [&] { any_port().busy = true; });
      for (auto& port : rail.ports) port.result.reset();
      rail.sweep();
      for (const auto& port : rail.ports) {
        const bool cut = port.fault == PortFault::cut;
        ASSERT_FALSE(cut ? port.passes() : port.condemned_at.has_value()) << seed << " " << cut;
      }
    }
  }
}

}  // namespace
}  // namespace dmaready
