#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

// What a test needs to itself, named by host directories.
struct Claim {
  std::set<std::string> devices;   // its GPUs and NIC
  std::set<std::string> shared;    // their root ports, which any two paths that share a link also share
  std::uint64_t memory_bytes = 0;  // of host memory, at most
  bool urgent = false;             // goes before tests that are not

  void add(const PciDevice& device);
  bool overlaps(const Claim& other) const;
};

// The places in `waiting` of the tests that can start now, beside those running and each other. One that
// needs more memory than is allowed still runs, alone.
std::vector<std::size_t> find_startable(const std::vector<const Claim*>& waiting,
                                        std::vector<const Claim*> running,
                                        std::optional<std::uint64_t> memory_allowance);

}  // namespace dmaready
