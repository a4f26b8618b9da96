#pragma once

#include <sys/types.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <string_view>

#include "core/model/problem.h"

namespace dmaready {

// What a call like pread returned, and errno after it.
struct CallResult {
  ssize_t value;
  int code;
};

template <class Call>
CallResult capture_call_result(Call call) {
  errno = 0;  // tells -1 with errno from a negated HIP error 1
  const ssize_t value = call();
  return {value, errno};
}

// A full volume is volume_full; anything else is io_error. Only this process's rights and limits are the
// container's fault: a directory that is missing or read-only may be a volume that has died.
Problem make_volume_problem(std::string_view operation, int code = errno);

// A call's result that is no progress: an error in any of the three conventions, zero, or more than was
// asked. `library` says that the call was hipFile's or cuFile's, whose refusals are storage_bounced.
Problem make_transfer_problem(std::string_view call, bool library, CallResult result, std::size_t bytes,
                              std::uint64_t offset);

// A code from hipFile or cuFile.
Problem make_library_problem(std::string_view operation, int status);

// Repeats `attempt(bytes done so far)`, which returns as pread does, until all the bytes have moved.
template <class Call>
Attempt<> transfer_all(std::string_view call, bool library, std::size_t bytes, std::uint64_t offset,
                       Call attempt) {
  for (std::size_t done = 0; done < bytes;) {
    const CallResult result = capture_call_result([&] { return attempt(done); });
    if (result.value == -1 && result.code == EINTR) continue;
    if (result.value <= 0 || static_cast<std::size_t>(result.value) > bytes - done) {
      return std::unexpected(make_transfer_problem(call, library, result, bytes - done, offset + done));
    }
    done += static_cast<std::size_t>(result.value);
  }
  return {};
}

}  // namespace dmaready
