#include "daemon/bundle/host_files.h"

#include <sys/stat.h>

#include <map>

#include "probes/host/device_node.h"
#include "probes/host/machine.h"
#include "probes/kernel/kernel_config.h"
#include "probes/kernel/kernel_symbols.h"

namespace dmaready {
namespace {

Result<std::string> read_shareable_text(const HostRoot& host, const std::string& path) {
  if (identifies_machine(host, path)) return std::string();
  const auto kallsyms = host.resolve(kKallsyms);
  if (!kallsyms || path != kallsyms->path) return host.read(path, kMaxKernelConfigBytes);
  return KernelSymbols().read(host).transform(&SymbolScan::get_excerpt);
}

// Relative, and never above the root.
void bundle_link(Bundle& bundle, const HostRoot& host, const std::string& path) {
  const auto text = host.read_link_text(path);
  if (!text) return;  // gone since the probe saw it
  const auto parent = std::filesystem::path(path).parent_path();
  const auto resolved = host.resolve(path);
  const auto target = resolved ? std::filesystem::path(resolved->path) : (parent / *text).lexically_normal();
  bundle.add_link(path, target.lexically_relative(parent));
}

// A path that could not be read becomes one of the wrong type, which fails for any user and survives tar.
void bundle_path(Bundle& bundle, const HostRoot& host, const std::string& path, mode_t mode,
                 bool has_children) {
  const bool was_read = (mode & S_IRUSR) != 0;
  if (S_ISLNK(mode)) return bundle_link(bundle, host, path);
  if (S_ISDIR(mode)) {
    const bool unreadable = was_read && !has_children && !host.list(path);
    return unreadable ? bundle.add_file(path, "") : bundle.add_directory(path);
  }
  if (!S_ISREG(mode)) {
    if (!path.starts_with("/dev/")) bundle.add_directory(path);
    return;
  }
  auto text = was_read ? read_shareable_text(host, path) : Result<std::string>();
  return text ? bundle.add_file(path, std::move(*text)) : bundle.add_directory(path);
}

}  // namespace

Bundle bundle_host_files(const std::string& host_root, const std::function<void(const HostRoot&)>& probe) {
  std::map<std::string, mode_t> observed;
  probe(HostRoot(host_root, [&](const std::string& path, mode_t mode) {
    mode_t& known = observed.try_emplace(path, mode).first->second;
    known |= mode & S_IRUSR;
  }));

  Bundle bundle;
  const HostRoot host(host_root);
  for (const auto& [path, mode] : observed) {
    const auto next = observed.lower_bound(path + '/');
    bundle_path(bundle, host, path, mode, next != observed.end() && next->first.starts_with(path + '/'));
  }
  // In a host root, an empty file stands for a device node that can be used.
  for (const std::string& node : get_accessible_nodes()) bundle.add_file(node, "");
  return bundle;
}

}  // namespace dmaready
