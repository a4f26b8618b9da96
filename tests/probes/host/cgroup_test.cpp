#include "probes/host/cgroup.h"

#include <gtest/gtest.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

TEST(Cgroup, TheTightestLimitOnTheWayToTheRootCounts) {
  const Tree tree;
  tree.write("/proc/self/cgroup", "0::/pods/pod:1/container\n");
  tree.write("/sys/fs/cgroup/pods/pod:1/container/memory.max", "max\n");
  EXPECT_EQ(get_memory_limit(tree.root()), std::nullopt);
  tree.write("/sys/fs/cgroup/pods/pod:1/memory.max", "3000\n");
  tree.write("/sys/fs/cgroup/pods/memory.max", "5000\n");
  tree.write("/sys/fs/cgroup/pods/other/memory.max", "1\n");
  EXPECT_EQ(get_memory_limit(tree.root()), 3000);
  tree.write("/sys/fs/cgroup/pods/memory.high", "2000\n");
  EXPECT_EQ(get_memory_limit(tree.root()), 2000);
  EXPECT_EQ(compute_memory_allowance(tree.root()), 0);
}

TEST(Cgroup, AContainerSeesItsOwnAsTheRoot) {
  const Tree tree;
  tree.write("/proc/self/cgroup", "0::/\n");
  tree.write("/sys/fs/cgroup/memory.max", "1073741824\n");
  EXPECT_EQ(compute_memory_allowance(tree.root()), 960 << 20);
}

TEST(Cgroup, VersionOneHasAHierarchyForMemory) {
  const Tree tree;
  tree.write("/proc/self/cgroup", "5:cpu,cpuacct:/small\n4:blkio,memory:/docker/abc\n0::/\n");
  tree.write("/sys/fs/cgroup/memory/small/memory.limit_in_bytes", "1\n");
  tree.write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(get_memory_limit(tree.root()), std::nullopt);
  tree.write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(get_memory_limit(tree.root()), 4096);
}

TEST(Cgroup, KillsForLackOfMemoryAreCountedInEitherVersion) {
  const Tree tree;
  tree.write("/proc/self/cgroup", "0::/pod/container\n");
  EXPECT_EQ(read_oom_kills(tree.root()), 0);
  tree.write("/sys/fs/cgroup/pod/memory.events", "oom 9\noom_kill 7\n");
  tree.write("/sys/fs/cgroup/pod/container/memory.events", "oom 4\noom_kill 2\noom_group_kill 1\n");
  EXPECT_EQ(read_oom_kills(tree.root()), 2);
  tree.write("/proc/self/cgroup", "4:memory:/docker/abc\n");
  tree.write("/sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
  EXPECT_EQ(read_oom_kills(tree.root()), 3);
}

TEST(Cgroup, WhatCannotBeReadIsNoLimit) {
  const Tree tree;
  EXPECT_EQ(get_memory_limit(tree.root()), std::nullopt);
  tree.write("/proc/self/cgroup", "rubbish\n:\n::\n0::../..\n0://\n");
  EXPECT_EQ(get_memory_limit(tree.root()), std::nullopt);
}

}  // namespace
}  // namespace dmaready
