#include "benchmarks/storage/scratch_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <expected>
#include <filesystem>
#include <format>

#include "benchmarks/storage/transfer.h"
#include "core/base/result.h"
#include "core/base/text.h"

namespace dmaready {
namespace {

std::string get_path(const Descriptor& file) { return std::format("/proc/self/fd/{}", file.get()); }

// Returns the alignment that O_DIRECT needs, or 0 if it cannot be had.
std::uint32_t enable_o_direct(int file) {
  std::uint32_t alignment = 4096;
  struct statx status{};
  // ext4 with data=journal accepts the flag and ignores it; only statx tells.
  if (::statx(file, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
      (status.stx_mask & STATX_DIOALIGN) != 0) {
    alignment = std::max(status.stx_dio_offset_align, status.stx_dio_mem_align);
  }
  return alignment != 0 && ::fcntl(file, F_SETFL, O_DIRECT) == 0 ? alignment : 0;
}

}  // namespace

Attempt<> ScratchFile::open_in(const std::string& directory, bool needs_name) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC;
  constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;
  const std::string name = ScratchName::generate_path(directory);
  if (const Descriptor unnamed(::open(directory.c_str(), O_TMPFILE | kFlags, kOwnerOnly)); unnamed) {
    // hipFile opens it again with the descriptor's flags, which must not have O_TMPFILE.
    descriptor_ = Descriptor(::open(get_path(unnamed).c_str(), kFlags));
    if (needs_name) name_to_link_ = name;
  } else if (errno == EOPNOTSUPP) {
    // NFS and others have no O_TMPFILE, and a file that has lost its name cannot get another.
    descriptor_ = Descriptor(::open(name.c_str(), O_CREAT | O_EXCL | kFlags, kOwnerOnly));
    if (descriptor_) name_ = ScratchName(name);
    if (!needs_name) name_ = {};
  }
  if (!descriptor_) return std::unexpected(make_volume_problem("creating a file in " + directory));
  if (needs_name) ::flock(get_descriptor(), LOCK_EX | LOCK_NB);
  return {};
}

Attempt<ScratchFile> ScratchFile::create(const StorageJob& job, bool needs_name) {
  ScratchFile file;
  DMAREADY_TRY(file.open_in(job.directory, needs_name));
  const auto size = static_cast<off_t>(job.file_bytes);
  if (::fallocate(file.get_descriptor(), 0, 0, size) != 0 &&
      (errno != EOPNOTSUPP || ::ftruncate(file.get_descriptor(), size) != 0)) {
    const int code = errno;
    return std::unexpected(make_volume_problem(
        std::format("reserving {} in {}", format_bytes(job.file_bytes), job.directory), code));
  }
  if (!job.buffered) file.alignment_ = enable_o_direct(file.get_descriptor());
  return file;
}

Attempt<std::pair<int, ScratchName>> ScratchFile::share_descriptor() {
  if (name_to_link_.empty()) return std::pair(get_descriptor(), std::move(name_));
  const auto refused = [this](int code) {
    return std::unexpected(make_volume_problem("creating " + name_to_link_, code));
  };
  if (::linkat(AT_FDCWD, get_path(descriptor_).c_str(), AT_FDCWD, name_to_link_.c_str(), AT_SYMLINK_FOLLOW) !=
      0) {
    return refused(errno);
  }
  ScratchName name(name_to_link_);
  // Others who can write to the directory could put another file there.
  const Descriptor found(::open(name.get_path().c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!found) return refused(errno);
  std::error_code error;
  if (!std::filesystem::equivalent(get_path(descriptor_), get_path(found), error)) return refused(ESTALE);
  // The first descriptor does not know of the name, and cuFile refuses one that has O_NOFOLLOW.
  opened_by_name_ =
      Descriptor(::open(get_path(found).c_str(), O_RDWR | O_CLOEXEC | (is_direct() ? O_DIRECT : 0)));
  if (!opened_by_name_) return refused(errno);
  return std::pair(opened_by_name_.get(), std::move(name));
}

Attempt<> ScratchFile::read(std::span<std::byte> to, std::uint64_t offset) const {
  return transfer_all("pread", false, to.size(), offset, [&](std::size_t done) {
    return ::pread(get_descriptor(), to.data() + done, to.size() - done, static_cast<off_t>(offset + done));
  });
}

Attempt<> ScratchFile::write(std::span<const std::byte> from, std::uint64_t offset) const {
  return transfer_all("pwrite", false, from.size(), offset, [&](std::size_t done) {
    return ::pwrite(get_descriptor(), from.data() + done, from.size() - done,
                    static_cast<off_t>(offset + done));
  });
}

Attempt<> ScratchFile::flush() const {
  if (is_direct()) return {};
  if (::fdatasync(get_descriptor()) != 0) return std::unexpected(make_volume_problem("fdatasync"));
  ::posix_fadvise(get_descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  return {};
}

}  // namespace dmaready
