#include "probes/host/host_root.h"

#include <sys/stat.h>

#include <gtest/gtest.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

TEST(HostRoot, LinksResolveInsideTheRoot) {
  const Tree tree;
  tree.write("/etc/passwd", " inside\n");
  tree.link("/absolute", "/etc/passwd");
  tree.link("/deep/climbing", "../../../../../etc");
  for (const char* path :
       {"/absolute", "/deep/climbing/passwd", "/../../etc/passwd", "/deep/climbing/../etc/passwd"}) {
    EXPECT_EQ(tree.root().read_value(path), "inside") << path;
  }
  EXPECT_EQ(tree.root().read_link_text("/absolute"), "/etc/passwd");
}

TEST(HostRoot, RefusesWhatCouldBlockOrNeverEnd) {
  const Tree tree;
  tree.link("/loop", "/loop");
  tree.write("/file", "12345");
  ASSERT_EQ(::mkfifo((tree.path() + "/fifo").c_str(), 0600), 0);
  const HostRoot root = tree.root();
  EXPECT_EQ(root.read("/loop").error().code, ELOOP);
  EXPECT_EQ(root.read("/fifo").error().message, "/fifo: not a regular file");
  EXPECT_EQ(root.read("/file", 4).error().code, EFBIG);
  EXPECT_EQ(root.read("/file/below").error().code, ENOTDIR);
  EXPECT_EQ(root.list("/absent").error().code, ENOENT);
  EXPECT_EQ(root.list("/"), (std::vector<std::string>{"fifo", "file", "loop"}));
}

}  // namespace
}  // namespace dmaready
