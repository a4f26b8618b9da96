#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "benchmarks/rdma/layout.h"
#include "benchmarks/rdma/test_buffer.h"
#include "benchmarks/worker/pattern.h"

namespace dmaready {

inline constexpr std::size_t kMinBufferBytes = 2 << 20;

// What each end of the job's transfers must hold.
std::size_t compute_buffer_bytes(const RdmaJob& job);

// A pattern's way from the start of one buffer to the start of another. In a loopback both ends are here.
// Between nodes one is null, and the other worker does that end's part.
struct Transfer {
  const Buffer* source;
  const Buffer* destination;
  Pattern pattern;
  std::size_t bytes;

  // Fills the source and poisons the destination.
  Attempt<> prepare() const;

  // What is wrong at the destination, if it is here: in the slots of a layout, or with none in any byte.
  // A problem is this end's own.
  Attempt<std::optional<std::string>> find_mismatch(const std::optional<SlotLayout>& layout) const;
};

// Adds how a layout's messages were sent, once they have been verified.
void describe_transfer(RdmaDetails& figures, const RdmaJob& job, const SlotLayout& layout,
                       const OpenPort& port, const ibv_ah_attr& address, ibv_mtu mtu);

}  // namespace dmaready
