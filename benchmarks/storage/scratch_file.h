#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "benchmarks/storage/scratch_name.h"
#include "core/base/descriptor.h"
#include "core/model/problem.h"
#include "core/protocol/storage_job.h"

namespace dmaready {

// A file with no name, which the kernel frees however this process ends. cuFile opens a file again by its
// name, so for cuFile it has one while it is registered.
class ScratchFile {
 public:
  // Reserves the space. Uses O_DIRECT where the filesystem honours it, unless the job is buffered.
  static Attempt<ScratchFile> create(const StorageJob& job, bool needs_name);

  // Returns a descriptor for the library, which lasts as long as this file. If the file was created to need a
  // name, it has one until the ScratchName is dropped. Call once.
  Attempt<std::pair<int, ScratchName>> share_descriptor();

  int get_descriptor() const { return descriptor_.get(); }
  bool is_direct() const { return alignment_ != 0; }
  // What offsets and sizes must be multiples of under O_DIRECT; 0 without it.
  std::uint32_t get_alignment() const { return alignment_; }

  Attempt<> read(std::span<std::byte> to, std::uint64_t offset) const;
  Attempt<> write(std::span<const std::byte> from, std::uint64_t offset) const;

  // Without O_DIRECT, sends what was written to the drive and empties the page cache of it.
  Attempt<> flush() const;

 private:
  Attempt<> open_in(const std::string& directory, bool needs_name);

  Descriptor descriptor_;
  std::uint32_t alignment_ = 0;
  std::string name_to_link_;  // if it needs a name, and can be given one later
  ScratchName name_;          // if it needs one, and cannot
  Descriptor opened_by_name_;
};

}  // namespace dmaready
