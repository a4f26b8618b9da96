#pragma once

#include <chrono>
#include <cstdint>

#include "benchmarks/gpu/device.h"
#include "benchmarks/storage/block_order.h"
#include "benchmarks/storage/latencies.h"
#include "benchmarks/storage/scratch_file.h"
#include "benchmarks/storage/storage_library.h"
#include "benchmarks/worker/pattern.h"

namespace dmaready {

// As many of a file's blocks as fit in device memory at once. The nth of them lies in the nth slot there.
struct IoRound {
  bool writing = false;
  const StorageLibrary* library = nullptr;  // null for POSIX I/O
  Pattern pattern{0};
  BlockOrder order;
  std::uint64_t first = 0;  // index into the order
  std::size_t blocks = 0;
};

// The most blocks that a round of this job may have.
std::size_t compute_blocks_in_round(const StorageJob& job);

// One thread's file and memory. A round is prepare(), transfer(), verify(); only transfer() is timed.
class Lane {
 public:
  Lane(const StorageJob& job, std::size_t number, ScratchFile file);

  const ScratchFile& get_file() const { return file_; }

  // Call on the lane's thread. `is_host` lets POSIX I/O use the device's memory in place.
  Attempt<> allocate(Device& device, bool is_host);
  // `direct` is false for the library's fallback.
  Attempt<> register_with(const StorageLibrary& library, bool direct);

  // Fills the file with plain POSIX writes from host memory.
  Attempt<> preallocate_file(const Pattern& pattern);

  // One read through the library, of the file's start; its data is not looked at.
  CallResult try_read(const StorageLibrary& library, std::uint64_t offset, std::size_t bytes);

  // Puts the pattern in device memory for a write, or poison for a read.
  Attempt<> prepare(const IoRound& round);
  Attempt<> transfer(const IoRound& round, Latencies& latencies);
  // Checks a write by reading the file with POSIX calls, and a read by copying device memory back.
  Attempt<> verify(const IoRound& round);

 private:
  // Blocks that are adjacent both in the file and in memory, and fit the staging buffer.
  struct Run {
    std::uint64_t file_offset;
    std::uint64_t position;  // in the pattern
    std::size_t memory_offset;
    std::span<std::byte> staging;
  };
  template <class Visit>
  Attempt<> for_each_run(const IoRound& round, Visit visit);
  Attempt<> move_block(const IoRound& round, std::size_t slot);

  std::uint64_t file_bytes_;
  std::size_t block_bytes_;
  std::size_t memory_bytes_;
  std::size_t staging_bytes_;
  std::uint64_t pattern_start_;  // differs between lanes, so that swapped files show
  ScratchFile file_;
  Device* device_ = nullptr;
  bool is_host_ = false;
  Memory memory_;
  Memory staging_;
  StorageLibrary::Registration registered_file_;
  StorageLibrary::Registration registered_memory_;
};

}  // namespace dmaready
