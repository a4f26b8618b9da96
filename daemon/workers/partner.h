#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/protocol/job.h"

namespace dmaready {

// The connection to the parent at the other end of a run between nodes. It carries lines, which are given
// and returned without their line breaks. One thread uses it. A run reads up to the other end's closing line
// and no further, so unless it was lost or the run was stopped, it can serve again.
class Partner {
 public:
  static constexpr std::size_t kMaxLineLength = Relay::kMaxValue + 16;

  virtual ~Partner() = default;

  // Readable when more may have come. Lines may be buffered, so receive() until it gives none before polling.
  virtual int get_descriptor() const = 0;
  // Must not block for long, since the same thread makes way for jobs.
  virtual Result<> send(std::string_view line) = 0;
  // Never blocks. An error is the end of the connection.
  virtual Result<std::optional<std::string>> receive() = 0;
};

}  // namespace dmaready
