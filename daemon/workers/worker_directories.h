#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/descriptor.h"
#include "core/base/files.h"
#include "core/base/result.h"
#include "core/protocol/job.h"

namespace dmaready {

// Where one worker's GPU runtime may write. HIP compiles its copy kernels as it starts, and crashes if it has
// nowhere to do so.
class WorkerDirectories {
 public:
  // /var/tmp, /tmp, /dev/shm, and last the inherited TMPDIR.
  static std::vector<std::filesystem::path> get_default_locations();

  // In the first of `places` that is writable and has room. Also removes what a killed parent left in them.
  static Result<WorkerDirectories> make(
      const std::vector<std::filesystem::path>& places = get_default_locations());

  // Only this user can enter either. The first goes with this object; the second lasts, unless somebody else
  // has taken its name.
  const std::filesystem::path& get_private_directory() const { return directory_->path; }
  const std::filesystem::path& get_cache_directory() const { return cache_; }

 private:
  static Result<WorkerDirectories> make_in(const std::filesystem::path& place);

  Descriptor lock_;  // tells other parents that the directory is in use
  std::unique_ptr<ScratchDirectory> directory_;
  std::filesystem::path cache_;
};

// Names new directories in a job that uses a GPU; keep them until its worker has gone. Only HIP cannot do
// without.
Attempt<std::optional<WorkerDirectories>> assign_directories(Job& job);

}  // namespace dmaready
