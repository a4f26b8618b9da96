#include "core/base/text.h"

#include <random>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "core/base/join.h"

namespace dmaready {
namespace {

TEST(Text, OnlyBytesThatAreNotUtf8AreReplaced) {
  EXPECT_EQ(replace_invalid_utf8("caf\u00e9 \U0001F600"), "caf\u00e9 \U0001F600");
  EXPECT_EQ(replace_invalid_utf8("x\xFFy"), "x\uFFFDy");
  EXPECT_EQ(replace_invalid_utf8("cut \xE2\x82"), "cut \uFFFD");
  EXPECT_EQ(sanitize_text("a\x1b[2J\n\xC2\x9Bz"), "a [2J   z");
}

TEST(TextProperty, AnyBytesComeOutAsTextThatJsonAccepts) {
  std::mt19937 random(3);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 8, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string text = sanitize_text(bytes);
    ASSERT_NO_THROW(std::ignore = nlohmann::json(text).dump());
    ASSERT_EQ(sanitize_text(text), text);
  }
}

TEST(Text, ARateKeepsAtLeastTwoSignificantDigits) {
  EXPECT_EQ(format_significant(48.26), "48.3");
  EXPECT_EQ(format_significant(2.081), "2.08");
  EXPECT_EQ(format_significant(0.125001), "0.13");
  EXPECT_EQ(format_significant(0.00621), "0.0062");
  EXPECT_EQ(format_significant(0), "0.00");
}

TEST(Text, JoinStringsKeepsEmptyElementsAndAppliesTheFormat) {
  EXPECT_EQ(join_strings(std::vector<std::string>{"", "a", ""}, ","), ",a,");
  EXPECT_EQ(join_strings(std::vector<int>{}, ","), "");
  EXPECT_EQ(join_strings(std::vector{1, 171}, ":", "{:02x}"), "01:ab");
}

}  // namespace
}  // namespace dmaready
