#include "daemon/workers/worker_directories.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include <gmock/gmock.h>

#include "tests/rigs/tree.h"

namespace dmaready {
namespace {

namespace fs = std::filesystem;

TEST(WorkerDirectories, ThePrivateOneGoesAndTheCacheLasts) {
  const Tree place;
  fs::path directory;
  fs::path cache;
  {
    const auto made = WorkerDirectories::make({"/nonexistent", place.path()});
    ASSERT_TRUE(made);
    directory = made->get_private_directory();
    cache = made->get_cache_directory();
    std::ofstream(directory / "left") << "over";
    EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  }
  EXPECT_FALSE(fs::exists(directory));
  EXPECT_TRUE(fs::exists(cache));
  EXPECT_EQ(WorkerDirectories::make({place.path()})->get_cache_directory(), cache);
}

TEST(WorkerDirectories, OnlyAbandonedOnesAreSweptAway) {
  const Tree place;
  const auto in_use = WorkerDirectories::make({place.path()});
  place.write("/dmaready-worker-killed/comgr-1/input", "");
  place.write("/precious/file", "");
  place.link("/dmaready-worker-link", "precious");
  for (const char* name : {"/dmaready-worker-killed", "/precious"}) {
    fs::permissions(place.path() + name, fs::perms::owner_all);
  }
  EXPECT_TRUE(WorkerDirectories::make({place.path()}));
  EXPECT_FALSE(fs::exists(place.path() + "/dmaready-worker-killed"));
  EXPECT_TRUE(fs::exists(place.path() + "/dmaready-worker-link/file"));
  EXPECT_TRUE(fs::exists(in_use->get_private_directory()));
}

TEST(WorkerDirectories, ACacheThatOthersCouldFillIsNotUsed) {
  const Tree place;
  const std::string cache = place.path() + "/dmaready-cache-" + std::to_string(::geteuid());
  const auto is_used = [&] {
    return WorkerDirectories::make({place.path()}).value().get_cache_directory() == cache;
  };
  ASSERT_TRUE(is_used());
  fs::permissions(cache, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(is_used());
  fs::permissions(cache, fs::perms::owner_all);
  if (::chown(cache.c_str(), ::geteuid() + 1, 0) == 0) {
    EXPECT_FALSE(is_used());
  }
  fs::remove(cache);
  fs::create_directory_symlink(place.path(), cache);
  EXPECT_FALSE(is_used());
}

TEST(WorkerDirectories, EveryRefusalIsNamed) {
  const auto made = WorkerDirectories::make({"/nonexistent", "/proc"});
  ASSERT_FALSE(made);
  EXPECT_EQ(made.error().message, "/nonexistent: No such file or directory; /proc: only 0 B free");
}

}  // namespace
}  // namespace dmaready
