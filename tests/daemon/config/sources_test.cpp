#include "daemon/config/sources.h"

#include <format>
#include <random>

#include <gmock/gmock.h>

namespace dmaready {
namespace {

Options sample_options() {
  return {{"rdma-interval", "DURATION"},
          {.name = "storage-dir", .apply = {[](std::string_view) { return Result<>(); }, {.list = true}}}};
}

// The one value that the text sets, or why it is refused.
std::string config_result(std::string_view text) {
  const auto parsed = parse_config(text, "f", sample_options());
  if (!parsed) return parsed.error().message;
  return parsed->empty() ? "unset" : parsed->begin()->second.text;
}

TEST(ConfigProperty, SpacingQuotesCommentsAndLineEndsChangeNothing) {
  std::mt19937 random(7);
  const auto any = [&random](std::initializer_list<const char*> choices) {
    return std::string(*(choices.begin() + random() % choices.size()));
  };
  const auto blank = [&] { return any({"", " ", "\t", "  \t ", "\u00a0"}); };
  for (int round = 0; round < 300; ++round) {
    const std::string end = any({"\n", "\r\n", "\r"});
    const auto line = [&](const std::string& key, const std::string& value) {
      return std::format("{}{}{}={}{}{}{}", blank(), key, blank(), blank(), value, blank(),
                         any({"", " # why", " ; why"}));
    };
    std::string text = any({"", "# title", "; caf\xE9"});
    text += end + line(any({"rdma-interval", "rdma_interval"}), any({"5m", "\"5m\"", "'5m'"}));
    text += std::format("{0}{1}{0}", end, blank());
    text += line("storage-dir", any({"/a,/b", "/a, /b", R"(["/a", "/b"])", "\"/a,/b\""})) +
            any({"", end.c_str()});
    const auto parsed = parse_config(text, "f", sample_options());
    ASSERT_TRUE(parsed) << text << parsed.error().message;
    ASSERT_EQ(parsed->at("rdma-interval").text, "5m") << text;
    ASSERT_THAT(split(parsed->at("storage-dir").text, ','), testing::ElementsAre("/a", "/b")) << text;
  }
}

TEST(Config, ACommentStartsOnlyAfterASpaceAndOutsideQuotes) {
  EXPECT_EQ(config_result("storage-dir = /a#1, /b;2 ; nvme"), "/a#1,/b;2");
  EXPECT_EQ(config_result("storage-dir = '/disk #1', \"/b ;2\" # it's two"), "/disk #1,/b ;2");
  EXPECT_EQ(config_result("storage-dir = # none"), "unset");
  EXPECT_EQ(config_result("storage-dir = /a\nstorage-dir = /b"), "/a,/b");
  EXPECT_EQ(config_result("rdma-interval = [::1]:80, x"), "[::1]:80, x");
}

TEST(Config, MistakesAreNamedWithTheirLine) {
  using testing::HasSubstr;
  EXPECT_EQ(config_result("\r\nrdma-intervl = 5m"), "unknown setting \"rdma-intervl\" on line 2 of f");
  EXPECT_THAT(config_result("rdma-interval\u200b = 5m"), HasSubstr("rdma-interval\\u{200b}"));
  EXPECT_THAT(config_result("rdma-interval: 5m"), HasSubstr("line 1 of f is not 'key = value'"));
  EXPECT_THAT(config_result("[serve]"), HasSubstr("not 'key = value'"));
  EXPECT_THAT(config_result("rdma-interval = 5m\nrdma-interval = 6m"), HasSubstr("set again on line 2"));
  EXPECT_THAT(config_result(std::string_view("r\0d\0", 4)), HasSubstr("line 1 of f is not UTF-8"));
  EXPECT_THAT(config_result("storage-dir = /my disk"), HasSubstr("'disk' is left over"));
  EXPECT_THAT(config_result("storage-dir = \"/a"), HasSubstr("quote is not closed"));
  EXPECT_THAT(config_result("storage-dir = [\n\"/a\"]"), HasSubstr("bracket is not closed"));
}

}  // namespace
}  // namespace dmaready
