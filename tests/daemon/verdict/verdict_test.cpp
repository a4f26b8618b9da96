#include "tests/daemon/node.h"

namespace dmaready {
namespace {

using testing::HasSubstr;

TEST(Verdict, IsUnknownUntilEveryGpuHasPassed) {
  Node node;
  node.fates[1] = put_off(Reason::gpu_busy);
  EXPECT_EQ(node.run().ready(), Tristate::unknown);
  EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::yes);

  node.fates[1] = good(45, 47);
  node.wait(1s);
  const Report& report = node.published;
  EXPECT_EQ(report.ready, Tristate::yes);
  EXPECT_EQ(report.get_capability(Capability::gpu_rdma_direct), Tristate::yes);
  EXPECT_EQ(report.get_capability(Capability::gpu_rdma_peermem), Tristate::no);
  EXPECT_EQ(report.get_capability(Capability::gpu_storage_direct), Tristate::unknown);
  EXPECT_EQ(report.scheduling_rates.at(Check::rdma), 45e9);
}

TEST(Verdict, TheKernelProbeNeverOverrulesATransfer) {
  Node node;
  node.scan.kernel.p2pdma = Tristate::no;
  EXPECT_EQ(node.run().ready(), Tristate::yes);
  node.set("require", "gpu_rdma,kernel_dmabuf");
  EXPECT_EQ(node.run().ready(), Tristate::no);
}

TEST(Verdict, ItsLineNamesTheWorstFaultAndCountsTheOthers) {
  Node node(4);
  node.fates = {good(10, 10), good(), corrupt(), good()};
  node.set_port(3, false);
  EXPECT_THAT(node.run().published.summary,
              testing::AllOf(HasSubstr("GPU 2 (0000:03:00.0) and nic2 [data_mismatch]"),
                             HasSubstr("There are 2 other faults")));
  std::vector<Tristate> each;
  each.reserve(node.published.gpus.size());
  for (const auto& [gpu, verdict] : node.published.gpus) each.push_back(verdict.ready);
  EXPECT_THAT(each, testing::ElementsAre(Tristate::no, Tristate::yes, Tristate::no, Tristate::no));
}

TEST(Verdict, CorruptionOrASickGpuInAnyTestFailsThatGpuWhateverIsRequired) {
  for (const Reason reason : {Reason::data_mismatch, Reason::gpu_memory_unavailable}) {
    for (const char* required : {"gpu_rdma", "kernel_dmabuf"}) {
      Node node(2, {{"storage-dir", "/a"}, {"require", required}});
      node.worker = [&](const StartTest& start) {
        const Observations storage = Node::index_of(start.task) == 0
                                         ? direct_storage()
                                         : Observations{planted(Status::fail, reason, StorageMode::posix)};
        return node.round_of(start.task, start.task.pair ? good() : storage);
      };
      EXPECT_EQ(node.run().published.reason, reason);
      EXPECT_EQ(node.published.get_capability(Capability::gpu_rdma), Tristate::no);
      EXPECT_EQ(node.published.gpus.at(Node::gpu(0)).ready, Tristate::yes);
    }
  }
}

TEST(Cause, ASlowTransferPointsAtItsOwnPairsFault) {
  Node node;
  node.scan.findings = {
      {Subject{Check::platform, Node::gpu(0)}, Problem{Status::warn, Reason::link_downtrained, "x8"}},
      {Subject{Check::platform, Node::gpu(1)}, Problem{Status::warn, Reason::acs_redirect, "a bridge"}}};
  node.fates[1] = good(10);
  const Problem slow = *node.run().find(Reason::below_floor)->problem;
  EXPECT_EQ(slow.likely_cause, Reason::acs_redirect);
  EXPECT_THAT(slow.message, HasSubstr("a bridge"));
}

}  // namespace
}  // namespace dmaready
