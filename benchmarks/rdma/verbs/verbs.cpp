#include "benchmarks/rdma/verbs/verbs.h"

#include <sys/resource.h>

#include <cstring>
#include <format>

#include "core/base/result.h"
#include "core/base/text.h"

namespace dmaready {

Problem make_verbs_problem(Reason reason, std::string_view call, int error) {
  const char* const name = ::strerrorname_np(error);
  const auto message = make_system_error(call, error).error().message;
  return {Status::fail, reason, name != nullptr ? std::format("{} ({})", message, name) : message};
}

Problem make_locking_problem(Reason reason, std::string_view call, int error) {
  Problem problem = make_verbs_problem(reason, call, error);
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if ((error == ENOMEM && limit.rlim_cur != RLIM_INFINITY) || (error == EPERM && limit.rlim_cur == 0)) {
    return {Status::fail, Reason::memlock_low,
            std::format("{}; the memlock limit is {}", problem.message, format_bytes(limit.rlim_cur))};
  }
  return problem;
}

}  // namespace dmaready
