#include <gtest/gtest.h>

#include "daemon/transfers/fabric/inquiry/blame.h"

namespace dmaready {
namespace {

Observation error_in(RdmaMode mode) {
  return {.mode = mode, .problem = Problem{Status::fail, Reason::completion_error, "simulated"}};
}

RoundEvidence errors_in_gpu_memory(RailHealth peers = RailHealth::passed) {
  RoundEvidence evidence;
  for (const std::uint16_t peer : {1, 2}) {
    evidence.trials.push_back({.address = {"peer", peer},
                               .peer = {.instance = peer, .news = {peers}},
                               .measured = {{error_in(RdmaMode::dmabuf)}}});
  }
  return evidence;
}

bool condemns_after(RoundEvidence evidence, Observations loopback) {
  evidence.loopback = Measured{std::move(loopback)};
  const Round round = std::get<Round>(decide(evidence).next);
  return marks_port_faulty(std::get<Measured>(round.outcome).observations.front());
}

TEST(NicErrors, ANicsOwnErrorsAreBlamedOnlyIfItsPeersPassWithOthers) {
  for (const RailHealth peers : {RailHealth::troubled, RailHealth::untested, RailHealth::passed})
    EXPECT_EQ(condemns_after(errors_in_gpu_memory(peers), {}), peers == RailHealth::passed);
}

TEST(NicErrors, ALoopbackThatErrsInHostMemoryTooExcusesNoPort) {
  EXPECT_FALSE(condemns_after(errors_in_gpu_memory(), {error_in(RdmaMode::dmabuf)}));
  EXPECT_TRUE(condemns_after(errors_in_gpu_memory(), {error_in(RdmaMode::host), error_in(RdmaMode::dmabuf)}));
}

TEST(NicErrors, APortThatIsAlreadyCondemnedDoesNotWaitForTheLoopback) {
  RoundEvidence evidence = errors_in_gpu_memory();
  EXPECT_EQ(std::get<Wanted>(decide(evidence).next).need, Need::loopback);
  evidence.past.fault = error_in(RdmaMode::dmabuf);
  evidence.past.fault->blame = Blame::node;
  EXPECT_TRUE(std::holds_alternative<Round>(decide(evidence).next));
}

}  // namespace
}  // namespace dmaready
