#include "probes/storage/volume.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <memory>

#include <libmount/libmount.h>

#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr const char* kOwnMountTable = "/proc/self/mountinfo";

std::string get_mount_option(libmnt_fs* entry, const char* name) {
  char* value = nullptr;
  std::size_t length = 0;
  return ::mnt_fs_get_option(entry, name, &value, &length) == 0 && value != nullptr
             ? std::string(value, length)
             : std::string();
}

// Calls visit(entry, mount) for each line of a mountinfo file, oldest first.
template <class Visit>
void for_each_mount(const std::string& table, Visit visit) {
  const std::unique_ptr<libmnt_table, void (*)(libmnt_table*)> mounts(
      ::mnt_new_table_from_file(table.c_str()), ::mnt_unref_table);
  const std::unique_ptr<libmnt_iter, void (*)(libmnt_iter*)> place(::mnt_new_iter(MNT_ITER_FORWARD),
                                                                   ::mnt_free_iter);
  if (!mounts || !place) return;
  for (libmnt_fs* entry = nullptr; ::mnt_table_next_fs(mounts.get(), place.get(), &entry) == 0;) {
    const char* const type = ::mnt_fs_get_fstype(entry);
    if (type == nullptr || ::mnt_fs_get_target(entry) == nullptr || ::mnt_fs_get_root(entry) == nullptr)
      continue;
    visit(entry, Mount{type, get_mount_option(entry, "data"), get_mount_option(entry, "proto")});
  }
}

}  // namespace

std::optional<Mount> find_mount(const std::string& table, const std::string& directory, dev_t device) {
  std::optional<Mount> best;
  std::pair<bool, std::size_t> best_rank;
  for_each_mount(table, [&](libmnt_fs* entry, Mount mount) {
    const std::filesystem::path target = ::mnt_fs_get_target(entry);
    const auto below = std::filesystem::path(directory).lexically_relative(target);
    // The device tells a mount from one that it hides, but a btrfs subvolume has a number that no mount has.
    const std::pair rank(::mnt_fs_get_devno(entry) == device, target.native().size());
    if (below.empty() || *below.begin() == ".." || rank < best_rank) return;
    const std::filesystem::path start = ::mnt_fs_get_root(entry);
    mount.path_in_filesystem = below == "." ? start : start / below;
    best = std::move(mount);
    best_rank = rank;
  });
  return best;
}

bool is_on_nfs_over_rdma(const std::string& directory) {
  bool any = false;
  for_each_mount(kOwnMountTable,
                 [&any](libmnt_fs*, const Mount& mount) { any = any || mount.is_nfs_over_rdma(); });
  if (!any) return false;
  const auto volume = probe_volume(HostRoot("/"), directory);
  return volume && volume->mount && volume->mount->is_nfs_over_rdma();
}

bool Volume::has_room_for(std::uint64_t bytes) const {
  const std::uint64_t reserve = std::min(total_bytes / 20, std::uint64_t{16} << 30);
  return total_bytes == 0 || (free_bytes >= reserve && free_bytes - reserve >= bytes);
}

Result<Volume> probe_volume(const HostRoot& root, const std::string& directory) {
  std::error_code error;
  const std::string path = std::filesystem::canonical(directory, error);
  if (error) return make_system_error(directory, error.value());
  struct stat status{};
  struct statvfs space{};
  if (::stat(path.c_str(), &status) != 0 || ::statvfs(path.c_str(), &space) != 0) {
    return make_system_error(directory);
  }
  if (!S_ISDIR(status.st_mode)) return make_system_error(directory, ENOTDIR);
  const auto udev_record = std::format("/run/udev/data/b{}:{}", major(status.st_dev), minor(status.st_dev));
  return Volume{.device = status.st_dev,
                .mount = find_mount(kOwnMountTable, path, status.st_dev),
                .stack = read_block_stack(root, status.st_dev),
                .total_bytes = space.f_blocks * space.f_frsize,
                .free_bytes = space.f_bavail * space.f_frsize,
                .known_to_udev = ::access(udev_record.c_str(), R_OK) == 0};
}

}  // namespace dmaready
