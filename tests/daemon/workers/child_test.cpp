#include "daemon/workers/child.h"

#include <gmock/gmock.h>

namespace dmaready {
namespace {

std::string shell_error(const std::string& script, Seconds limit = Seconds(20)) {
  const auto output = capture_output({"sh", "-c", script}, limit);
  return output ? "succeeded" : output.error().message;
}

TEST(Child, GivesItsAnswerApartFromItsChatter) {
  EXPECT_EQ(capture_output({"sh", "-c", "echo noise >&2; echo answer"}, Seconds(20)).value(), "answer\n");
}

TEST(Child, EveryBadEndingIsNamed) {
  EXPECT_EQ(shell_error("printf 'no \\033[31mluck\\n' >&2; exit 3"), "sh exited with status 3: no  [31mluck");
  EXPECT_THAT(shell_error("kill -KILL $$"), testing::HasSubstr("died of SIGKILL"));
  EXPECT_EQ(shell_error("exec >&- 2>&-; sleep 100", Seconds(0.05)), "sh gave no answer in 0.05 s");
  EXPECT_EQ(shell_error("yes"), "sh printed too much");
  EXPECT_EQ(shell_error("yes >&2"), "sh printed too much");
  EXPECT_THAT(capture_output({"/nowhere"}, Seconds(1)).error().message,
              testing::HasSubstr("starting /nowhere"));
}

TEST(Child, AGrandchildThatKeepsThePipeDoesNotKeepUs) {
  EXPECT_EQ(capture_output({"sh", "-c", "sleep 100 & echo done"}, Seconds(20)).value(), "done\n");
}

}  // namespace
}  // namespace dmaready
