#include "probes/host/device_node.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <format>
#include <memory>

#include "core/base/join.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {
// access() also asks the device cgroup, and opens nothing.
bool may_use_node(const char* node) { return ::access(node, R_OK | W_OK) == 0; }
}  // namespace

std::optional<std::string> find_node_refusal(const HostRoot& root, const std::string& node) {
  if (may_use_node(node.c_str())) return std::nullopt;
  const int code = errno;
  if (const auto entry = root.resolve(node); entry && entry->type == S_IFREG) return std::nullopt;
  return make_system_error(node, code).error().message;
}

Result<> try_opening(const std::string& node) {
  if (!Descriptor(::open(node.c_str(), O_RDWR | O_CLOEXEC))) return make_system_error(node);
  return {};
}

std::string get_shared_node(GpuVendor vendor) {
  return vendor == GpuVendor::amd ? "/dev/kfd" : "/dev/nvidiactl";
}

std::string format_node_access_summary(const HostRoot& root, const std::vector<std::string>& nodes) {
  std::vector<std::string> refused;
  for (const std::string& node : nodes) {
    if (find_node_refusal(root, node)) refused.push_back(node);
  }
  return refused.empty() ? "accessible" : std::format("no access to {}", join_strings(refused, ", "));
}

std::vector<std::string> get_accessible_nodes() {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> cleanup(&found, ::globfree);
  ::glob("/dev/{kfd,dri/renderD*,infiniband/uverbs*,nvidiactl,nvidia[0-9]*}", GLOB_BRACE, nullptr, &found);
  std::vector<std::string> nodes;
  for (std::size_t index = 0; index < found.gl_pathc; ++index) {
    if (may_use_node(found.gl_pathv[index])) nodes.emplace_back(found.gl_pathv[index]);
  }
  return nodes;
}

}  // namespace dmaready
