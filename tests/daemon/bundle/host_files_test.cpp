#include "daemon/bundle/host_files.h"

#include <sys/stat.h>

#include <gtest/gtest.h>

#include "daemon/workers/child.h"
#include "probes/host_scan.h"
#include "tests/rigs/small_host.h"

namespace dmaready {
namespace {

void unpack(const Bundle& bundle, const Tree& into) {
  const Tree directory;
  const std::string file = directory.path() + "/bundle.tar.gz";
  ASSERT_TRUE(bundle.save(file));
  ASSERT_TRUE(capture_output({"tar", "-xzf", file, "-C", into.path()}, std::chrono::minutes(1)));
}

TEST(HostFiles, ReplaysTheSameFindingsAndHoldsNothingElse) {
  const SmallHost host(2);
  host.write(SmallHost::nic(1) + "/ports/1/state", "1: DOWN");
  host.remove("/dev/dri/renderD901");
  host.write("/proc/kallsyms", "ffffffff81234567 T pci_p2pdma_distance_many\nffffffff81000000 T other\n");
  host.write("/proc/cmdline", "secret");
  host.write("/etc/machine-id", "secret");
  host.write("/sys/class/kfd/kfd/topology/nodes/listed", "secret");
  host.link("/proc/config.gz", "../../../../../../nowhere");
  const Tree copy;
  HostScan original;
  unpack(bundle_host_files(host.path(),
                           [&](const HostRoot& root) { original = HostScanner({}).scan_host(root); }),
         copy);

  const HostScan replay = HostScanner({}).scan_host(copy.root());
  EXPECT_GE(original.findings.size(), 4U);
  EXPECT_EQ(replay.findings, original.findings);
  EXPECT_EQ(replay.pairs, original.pairs);
  EXPECT_EQ(copy.root().read_value("/proc/kallsyms"), "0000000000000000 T pci_p2pdma_distance_many");
  EXPECT_FALSE(copy.root().exists("/proc/cmdline"));
  EXPECT_EQ(copy.root().read_value("/etc/machine-id"), "");
  EXPECT_EQ(copy.root().read_value("/sys/class/kfd/kfd/topology/nodes/listed"), "");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(copy.path())) {
    if (!entry.is_symlink()) continue;
    const auto target =
        (entry.path().parent_path() / std::filesystem::read_symlink(entry)).lexically_normal();
    EXPECT_TRUE(target.native().starts_with(copy.path())) << entry.path();
  }
}

TEST(HostFiles, WhatCouldNotBeReadStillCannot) {
  const Tree host;
  host.write("/large", "");
  std::filesystem::resize_file(host.path() + "/large", 64 << 20);
  ASSERT_EQ(::mkfifo((host.path() + "/fifo").c_str(), 0600), 0);
  const auto probe = [](const HostRoot& root) {
    for (const char* path : {"/large", "/fifo"}) EXPECT_TRUE(root.exists(path) && !root.read(path)) << path;
  };
  const Tree copy;
  unpack(bundle_host_files(host.path(), probe), copy);
  probe(copy.root());
}

TEST(Bundle, NothingIsUnpackedThroughALinkAndLongNamesSurvive) {
  const std::string long_name = "/" + std::string(200, 'd') + "/caf\xE9";
  Bundle bundle;
  bundle.add_link("/dev", "elsewhere");
  bundle.add_file("/dev/kfd", "");
  bundle.add_directory("/elsewhere");
  bundle.add_file(long_name, "text");
  const Tree copy;
  unpack(bundle, copy);
  EXPECT_FALSE(copy.root().exists("/elsewhere/kfd"));
  EXPECT_EQ(copy.root().read_value(long_name), "text");
}

}  // namespace
}  // namespace dmaready
