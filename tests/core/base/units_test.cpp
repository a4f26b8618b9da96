#include "core/base/units.h"

#include <gtest/gtest.h>

namespace dmaready {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesAndDurations) {
  EXPECT_EQ(parse_size("64k").value(), 65536);
  EXPECT_EQ(parse_size("1.5 GiB").value(), 3ULL << 29);
  EXPECT_EQ(parse_size("2MB").value(), 2'000'000);
  EXPECT_EQ(parse_duration("1h30m").value(), 90min);
  EXPECT_EQ(parse_duration("2.5").value(), 2.5s);
  EXPECT_EQ(parse_duration("250ms").value(), 250ms);
  for (const char* bad : {"", "-1", "k", "1x", "1.5", "1k2", "1e3", "99999999999T", "1,000", "nan"}) {
    EXPECT_FALSE(parse_size(bad)) << bad;
  }
  for (const char* bad : {"", "0", "-5s", "s", "1h30", "5 parsecs", "inf", "9999d", "1 2"}) {
    EXPECT_FALSE(parse_duration(bad)) << bad;
  }
}

}  // namespace
}  // namespace dmaready
