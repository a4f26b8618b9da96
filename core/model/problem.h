#pragma once

#include <expected>
#include <optional>
#include <string>
#include <utility>

#include "core/base/clock.h"
#include "core/base/names.h"
#include "core/model/reasons.h"

namespace dmaready {

enum class Status { pass, warn, fail, unsupported, skipped, unknown };
DMAREADY_NAMES(Status, "pass", "warn", "fail", "unsupported", "skipped", "unknown")

// Anything other than a plain pass: what is wrong, and what to do about it.
struct Problem {
  // With no fix or fault, it has the reason's usual ones.
  Problem(Status how_bad, Reason why, std::string evidence, std::string own_fix = {},
          std::optional<Fault> whose = {})
      : status(how_bad),
        reason(why),
        message(std::move(evidence)),
        fix(own_fix.empty() ? std::string(describe(why).fix) : std::move(own_fix)),
        fault(whose.value_or(describe(why).fault)) {}

  Status status;
  Reason reason;
  std::string message;  // what was seen, with the file and value, or the call and its errno
  std::string fix;
  Fault fault;
  std::optional<Reason> likely_cause;  // of a failed or slow transfer

  bool operator==(const Problem&) const = default;
};

// A step of a test, which may meet a problem.
template <class T = void>
using Attempt = std::expected<T, Problem>;

// Why a test was put off. It is no result, so it never replaces one.
struct Deferral {
  static constexpr const char* kName = "deferral";

  Problem why;
  std::optional<Uptime> job_began;  // if a process is the cause, and /proc tells
};

}  // namespace dmaready
