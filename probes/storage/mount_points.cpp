#include "probes/storage/mount_points.h"

#include <mntent.h>

#include <array>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <format>
#include <memory>

#include "probes/host/host_root.h"

namespace dmaready {

MountPoints::MountPoints(const HostRoot& root, const char* table) : host_root_(root.locate("")) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(::setmntent(table, "re"), ::endmntent);
  mntent entry{};
  std::array<char, PATH_MAX> text{};
  while (file && ::getmntent_r(file.get(), &entry, text.data(), static_cast<int>(text.size())) != nullptr)
    by_target_[entry.mnt_dir] = {entry.mnt_type, entry.mnt_fsname};
}

std::optional<std::string> MountPoints::find_mount_above(const std::string& directory) const {
  for (auto path = std::filesystem::path(directory).lexically_normal();; path = path.parent_path()) {
    if (const auto found = by_target_.find(path.native()); found != by_target_.end()) {
      const MountEntry& mounted = found->second;
      if (mounted.type == "autofs") return std::nullopt;
      return std::format("{} {} on {}", mounted.type, mounted.source, path.native());
    }
    if (!path.has_relative_path()) return std::nullopt;
  }
}

}  // namespace dmaready
