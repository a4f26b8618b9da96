#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "benchmarks/rdma/loopback.h"

namespace dmaready {

// The timed run's messages overwrite each other. In this untimed pass each has a place of its own in the far
// buffer, and is compared as it arrives: in the GPU through the GPU's own copy, and again in host memory.
struct VerificationPlan {
  static constexpr std::size_t kFullRegionBytes = 256 << 20;
  // One bad message in 1,000 slips past this many once in 3,600 rounds.
  static constexpr std::size_t kMessages = 8192;

  // The messages fill the region, or are as much smaller as a NIC of this speed needs. They then still
  // reach from one end of it to the other.
  VerificationPlan(std::size_t far_bytes, double bytes_per_second);

  std::size_t region_bytes;
  std::size_t message_bytes;
  // For what the NIC's speed does not foretell, such as slow copies.
  Seconds time_limit{3};
};

// Runs the pass, and returns the bytes that it compared in each direction that stayed sound. A direction that
// fails is handed to `on_problem` at once, and left.
std::uint64_t verify_every_message(Loopback& loopback, const Buffer& far, const VerificationPlan& plan,
                                   std::vector<RdmaDirection> directions,
                                   const std::function<void(RdmaDirection, Problem)>& on_problem);

}  // namespace dmaready
