#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/result.h"
#include "probes/storage/block_stack.h"

namespace dmaready {

struct Mount {
  std::string filesystem;
  std::string journal_mode;        // data=; empty if not shown
  std::string protocol;            // proto=, of NFS
  std::string path_in_filesystem;  // of the directory that was asked about; a bind mount does not change it

  bool is_nfs() const { return filesystem == "nfs" || filesystem == "nfs4"; }
  bool is_nfs_over_rdma() const { return is_nfs() && protocol.starts_with("rdma"); }
};

// The mount that holds `directory`, a path with no links in it, on `device`. `table` is a mountinfo file.
std::optional<Mount> find_mount(const std::string& table, const std::string& directory, dev_t device);

// Touches the directory only if this process sees some such mount.
bool is_on_nfs_over_rdma(const std::string& directory);

// What holds a directory.
struct Volume {
  dev_t device = 0;
  std::optional<Mount> mount;
  BlockStack stack;
  std::uint64_t total_bytes = 0;  // 0 if the filesystem does not say
  std::uint64_t free_bytes = 0;
  bool known_to_udev = false;  // as this process sees /run/udev

  // Whether `bytes` more would leave 5% of the volume, or 16 GiB, for jobs.
  bool has_room_for(std::uint64_t bytes) const;
};

// `directory` is as this process sees it. Blocks while the disk does, so only the worker calls it.
Result<Volume> probe_volume(const HostRoot& root, const std::string& directory);

}  // namespace dmaready
