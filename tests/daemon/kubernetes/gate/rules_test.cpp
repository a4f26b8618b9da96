#include "daemon/kubernetes/gate/rules.h"

#include <random>

#include <gtest/gtest.h>

namespace dmaready {
namespace {

DesiredState gpu_node(Tristate ready, bool any_ready) {
  return {.condition = {ready}, .gpus = {.presence = GpuPresence::present, .any_ready = any_ready}};
}

TEST(GateRules, NoHistoryOpensABrokenNodeOrClosesAHealthyOne) {
  std::minstd_rand random(4);
  GateState state;
  for (int step = 0; step < 5000; ++step) {
    const auto gate = static_cast<Gate>(random() % 3);
    const auto ready = static_cast<Tristate>(random() % 3);
    const bool healthy = ready == Tristate::yes;
    const bool withheld = gate == Gate::device && random() % 2 == 0;
    auto desired = gpu_node(ready, healthy || random() % 2 == 0);
    if (!healthy && random() % 4 == 0) desired.gpus = {.presence = GpuPresence::in_doubt};

    const GateState next = decide_gate(gate, desired, state, withheld);
    ASSERT_TRUE(healthy || withheld || next.tainted || !next.capable) << "a job could land";
    ASSERT_FALSE(next.tainted && (healthy || withheld || gate == Gate::labels)) << "a job is kept off";
    ASSERT_TRUE(next.capable || !state.capable || (gate == Gate::labels && !healthy))
        << "a job could be failed";
    ASSERT_EQ(decide_gate(gate, desired, next, withheld), next);
    state = next;
  }
}

TEST(GateRules, AnUnreadBusTaintsOnlyWhatIsKnownToBeAGpuNode) {
  EXPECT_FALSE(decide_gate(Gate::taint, {}, {}, false).tainted);
  EXPECT_TRUE(decide_gate(Gate::taint, {}, {.tainted = true}, false).tainted);
  EXPECT_TRUE(decide_gate(Gate::taint, {}, {.capable = true}, false).tainted);
}

TEST(GateRules, ANewNodeStaysOpenToItsDraDriver) {
  EXPECT_EQ(decide_gate(Gate::device, gpu_node(Tristate::no, true), {}, false), GateState{});
}

TEST(GateRules, AWithdrawalTaintsNoNodeWithoutGpus) {
  const NodeView bare{.labels = {{kReadyLabel, "false"}}};
  EXPECT_FALSE(make_closed_gate_edit(bare, Gate::taint).taint);
  const NodeView passed{.labels = {{kCapableLabel, "true"}}};
  EXPECT_EQ(make_closed_gate_edit(passed, Gate::device).taint, true);
  EXPECT_EQ(make_closed_gate_edit(passed, Gate::device).drop_labels, Labels{});
  EXPECT_EQ(make_closed_gate_edit(passed, Gate::labels).drop_labels, passed.labels);
}

}  // namespace
}  // namespace dmaready
