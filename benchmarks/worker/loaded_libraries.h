#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/model/library.h"

struct ibv_context;

namespace dmaready {

// Finds the vendors' libraries in this process, whoever loaded them. It calls none of them.
class LoadedLibraries {
 public:
  // Those that no earlier call returned.
  std::vector<LoadedLibrary> collect_new_libraries();

 private:
  std::set<std::string> taken_;
};

// libibverbs loads every provider, so a scan cannot tell which one serves a device.
LoadedLibrary find_verbs_provider(const ibv_context& device);

}  // namespace dmaready
