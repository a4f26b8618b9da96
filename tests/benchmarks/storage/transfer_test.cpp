#include "benchmarks/storage/transfer.h"

#include <vector>

#include <gmock/gmock.h>

namespace dmaready {
namespace {

Problem problem_of_result(ssize_t result, int code, bool library = true) {
  errno = ENODEV;  // left over from some other call
  const auto outcome = transfer_all("call", library, 4096, 0, [&](std::size_t) {
    if (code != 0) errno = code;
    return result;
  });
  return outcome ? Problem{Status::pass, Reason::stale, "no problem"} : outcome.error();
}

TEST(Transfer, ResumesAfterShortAndInterruptedCalls) {
  std::vector<std::size_t> starts;
  const auto outcome = transfer_all("call", false, 3000, 0, [&](std::size_t done) -> ssize_t {
    starts.push_back(done);
    errno = EINTR;
    return starts.size() == 2 ? -1 : 1000;
  });
  EXPECT_TRUE(outcome);
  EXPECT_THAT(starts, testing::ElementsAre(0, 1000, 1000, 2000));
}

TEST(Transfer, TellsTheErrorConventionsApart) {
  struct Case {
    ssize_t result;
    int code;
    Reason reason;
    const char* text;
  };
  for (const auto& [result, code, reason, text] : {
           Case{0, 0, Reason::io_error, "returned 0"},
           Case{5030, 0, Reason::io_error, "returned 5030"},
           Case{-1, EIO, Reason::io_error, "Input/output error"},
           Case{-1, EDQUOT, Reason::volume_full, "quota"},
           Case{-1, ENOTTY, Reason::storage_bounced, "no storage interface"},
           Case{-1, EREMOTEIO, Reason::storage_bounced, "the kernel refused"},
           Case{-1, 0, Reason::io_error, "GPU runtime error 1"},
           Case{-999, 0, Reason::io_error, "GPU runtime error 999"},
           Case{-5011, 0, Reason::io_error, "(5011)"},
           Case{-5030, 0, Reason::storage_bounced, "(5030)"},
           Case{-5049, 0, Reason::io_error, ": error 5049"},
       }) {
    const Problem problem = problem_of_result(result, code);
    EXPECT_EQ(problem.reason, reason) << problem.message;
    EXPECT_THAT(problem.message, testing::HasSubstr(text));
  }
}

TEST(Transfer, OnlyOurOwnRightsAndLimitsAreTheContainersFault) {
  for (const int code : {ENOENT, ENOTDIR, EROFS, EIO, ESTALE})
    EXPECT_EQ(make_volume_problem("x", code).fault, Fault::host);
  for (const int code : {EACCES, EPERM, EFBIG, EMFILE})
    EXPECT_EQ(make_volume_problem("x", code).fault, Fault::container);
}

TEST(Transfer, APosixErrorIsNeverARefusalOfTheDirectPath) {
  EXPECT_EQ(problem_of_result(-1, ENODEV, false).reason, Reason::io_error);
}

}  // namespace
}  // namespace dmaready
