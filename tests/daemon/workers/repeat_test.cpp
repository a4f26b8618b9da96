#include "daemon/workers/repeat.h"

#include "tests/daemon/node.h"

namespace dmaready {
namespace {

TEST(Repeat, AProblemCountsOnlyIfItRepeatsAndOneThatDoesNotIsKept) {
  Node node(1);
  const Task task = node.run().scheduler->get_tasks().at(0);
  const TestKind& kind = *node.kinds.front();
  const auto measured = [&](const Observations& observations) {
    return std::get<Measured>(node.round_of(task, observations).outcome);
  };
  const auto joined = [&](const Observations& first, const Observations& second) {
    EXPECT_TRUE(needs_repeat(kind.grade(task, measured(first))));
    const Round round = join_runs(kind, task, measured(first), measured(second));
    const bool failed = std::ranges::any_of(make_findings(node.kinds, task, round.outcome), has_failed);
    return failed ? "failed" : round.unconfirmed ? get_name(round.unconfirmed->reason) : "clean";
  };

  const Observations crashed = {planted(Status::fail, Reason::worker_crashed)};
  EXPECT_EQ(joined(crashed, good()), "worker_crashed");
  EXPECT_EQ(joined(good(35), crashed), "worker_crashed");
  EXPECT_EQ(joined(good(35), good()), "clean");
  EXPECT_EQ(joined(good(5, 48), good(48, 5)), "below_floor");
  EXPECT_EQ(joined(good(5), good(6)), "failed");
  EXPECT_EQ(joined(crashed, crashed), "failed");
  EXPECT_EQ(joined(good(35), corrupt()), "failed");
  EXPECT_FALSE(needs_repeat(kind.grade(task, measured(corrupt()))));
  EXPECT_FALSE(needs_repeat(kind.grade(task, measured(good()))));

  // A job that was arriving may have slowed the first run, but cannot have crashed it.
  EXPECT_FALSE(join_runs(kind, task, measured(good(5)), put_off(Reason::gpu_busy)).unconfirmed);
  EXPECT_TRUE(join_runs(kind, task, measured(crashed), put_off(Reason::gpu_busy)).unconfirmed);
}

}  // namespace
}  // namespace dmaready
