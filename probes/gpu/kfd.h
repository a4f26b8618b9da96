#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

inline constexpr std::string_view kKfdDirectory = "/sys/class/kfd/kfd";

struct KfdNode {
  Partition partition;
  std::uint64_t domain = 0;
  std::uint64_t location = 0;  // bus, device and function; a partition's number is ORed into the function
  std::uint64_t unique_id = 0;
  std::string selector;
};

struct KfdTopology {
  std::vector<KfdNode> gpu_nodes;  // in KFD's order
  bool complete = false;           // every node could be read, so a GPU with none has none
};
KfdTopology read_kfd_topology(const HostRoot& root);

// The "key value" lines of a node's properties. The keys point into `text`.
std::map<std::string_view, std::uint64_t> parse_kfd_properties(std::string_view text);

std::string get_render_node(int minor);

}  // namespace dmaready
