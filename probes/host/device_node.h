#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/model/inventory.h"

namespace dmaready {

class HostRoot;

// Why this process cannot use a node of its own /dev; nothing if it can. A regular file at that path under
// the host root stands for an accessible node, as in a snapshot.
std::optional<std::string> find_node_refusal(const HostRoot& root, const std::string& node);

// Opens a node and closes it again, which wakes its device. For workers alone.
Result<> try_opening(const std::string& node);

// The node that every GPU of a vendor needs.
std::string get_shared_node(GpuVendor vendor);

// A condition that changes with the access to any of these nodes.
std::string format_node_access_summary(const HostRoot& root, const std::vector<std::string>& nodes);

// Every GPU and RDMA node in our own /dev that this process can use.
std::vector<std::string> get_accessible_nodes();

}  // namespace dmaready
