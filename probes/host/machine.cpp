#include "probes/host/machine.h"

#include <zlib.h>

#include <algorithm>

#include "probes/host/host_root.h"

namespace dmaready {
namespace {

// The most telling first. A disk takes its machine-id with it to another machine.
constexpr const char* kIdentityFiles[] = {"/sys/class/dmi/id/product_uuid",
                                          "/sys/class/dmi/id/product_serial", "/etc/machine-id"};

}  // namespace

MachineId read_machine_id(const HostRoot& root) {
  MachineId id;
  for (const char* path : kIdentityFiles) {
    const std::string text = root.read_value(path).value_or("");
    if (!text.empty())
      id[path] =
          static_cast<std::uint32_t>(::crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
  }
  return id;
}

bool are_different_machines(const MachineId& one, const MachineId& other) {
  for (const char* path : kIdentityFiles) {
    if (one.contains(path) && other.contains(path)) return one.at(path) != other.at(path);
  }
  return false;
}

bool identifies_machine(const HostRoot& root, const std::string& path) {
  return std::ranges::any_of(kIdentityFiles, [&](const char* file) {
    const auto entry = root.resolve(file);
    return entry && entry->path == path;
  });
}

}  // namespace dmaready
