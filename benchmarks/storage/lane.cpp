#include "benchmarks/storage/lane.h"

#include <algorithm>
#include <expected>
#include <format>

#include "core/base/result.h"

namespace dmaready {
namespace {

constexpr std::uint64_t kMemoryOfAllLanes = 1 << 30;
constexpr std::uint64_t kMaxBlocksInRound = 4096;  // keeps a timed run close to its duration
constexpr std::uint64_t kStagingBytes = 1 << 20;

}  // namespace

std::size_t compute_blocks_in_round(const StorageJob& job) {
  const std::uint64_t share = kMemoryOfAllLanes / static_cast<std::uint64_t>(job.threads);
  return std::clamp<std::uint64_t>(std::min(job.file_bytes, share) / job.block_bytes, 1, kMaxBlocksInRound);
}

Lane::Lane(const StorageJob& job, std::size_t number, ScratchFile file)
    : file_bytes_(job.file_bytes),
      block_bytes_(job.block_bytes),
      memory_bytes_(compute_blocks_in_round(job) * block_bytes_),
      staging_bytes_(std::max<std::uint64_t>(kStagingBytes / block_bytes_, 1) * block_bytes_),
      pattern_start_(number * job.file_bytes),
      file_(std::move(file)) {}

Attempt<> Lane::allocate(Device& device, bool is_host) {
  device_ = &device;
  is_host_ = is_host;
  DMAREADY_TRY(device.attach_thread());
  auto memory = device.allocate(memory_bytes_);
  DMAREADY_TRY(memory);
  auto staging = device.allocate_pinned(staging_bytes_);
  DMAREADY_TRY(staging);
  memory_ = std::move(*memory);
  staging_ = std::move(*staging);
  return {};
}

Attempt<> Lane::register_with(const StorageLibrary& library, bool direct) {
  auto file =
      file_.share_descriptor().and_then([&](auto&& lent) { return library.register_file(lent.first); });
  DMAREADY_TRY(file);
  registered_file_ = std::move(*file);
  // Registering takes 12 ms a thread in cuFile's fallback, which gains from it only with large blocks.
  if (direct || block_bytes_ > kStagingBytes) {
    auto memory = library.register_memory(memory_.get(), memory_bytes_);
    DMAREADY_TRY(memory);
    registered_memory_ = std::move(*memory);
  }
  // The fallback sets up its host buffers in a thread's first request, which must not be a timed one.
  if (!direct) try_read(library, 0, block_bytes_);
  return {};
}

Attempt<> Lane::preallocate_file(const Pattern& pattern) {
  for (std::uint64_t offset = 0; offset < file_bytes_; offset += staging_bytes_) {
    const std::span bytes(staging_.get(), std::min(staging_bytes_, file_bytes_ - offset));
    pattern.fill(bytes, pattern_start_ + offset);
    DMAREADY_TRY(file_.write(bytes, offset));
  }
  return file_.flush();
}

CallResult Lane::try_read(const StorageLibrary& library, std::uint64_t offset, std::size_t bytes) {
  return library.read_once({registered_file_.get(), memory_.get(), 0, offset, bytes});
}

template <class Visit>
Attempt<> Lane::for_each_run(const IoRound& round, Visit visit) {
  for (std::size_t slot = 0, count = 0; slot < round.blocks; slot += count) {
    const std::uint64_t block = round.order[round.first + slot];
    const std::size_t maximum = std::min(round.blocks - slot, staging_bytes_ / block_bytes_);
    for (count = 1; count < maximum && round.order[round.first + slot + count] == block + count;) ++count;
    const std::uint64_t offset = block * block_bytes_;
    DMAREADY_TRY(visit(
        Run{offset, pattern_start_ + offset, slot * block_bytes_, {staging_.get(), count * block_bytes_}}));
  }
  return {};
}

Attempt<> Lane::prepare(const IoRound& round) {
  DMAREADY_TRY(for_each_run(round, [&](const Run& run) {
    round.writing ? round.pattern.fill(run.staging, run.position)
                  : round.pattern.poison(run.staging, run.position);
    return device_->upload(memory_.get() + run.memory_offset, run.staging);
  }));
  // What is left there must not pass for a copy from the device.
  std::fill_n(staging_.get(), block_bytes_, std::byte{});
  return file_.flush();
}

Attempt<> Lane::move_block(const IoRound& round, std::size_t slot) {
  const std::uint64_t offset = round.order[round.first + slot] * block_bytes_;
  if (round.library != nullptr) {
    const StorageLibrary::Request request{registered_file_.get(), memory_.get(), slot * block_bytes_, offset,
                                          block_bytes_};
    return round.writing ? round.library->write(request) : round.library->read(request);
  }
  std::byte* const memory = memory_.get() + slot * block_bytes_;
  const std::span buffer(is_host_ ? memory : staging_.get(), block_bytes_);
  if (round.writing) {
    if (!is_host_) DMAREADY_TRY(device_->download(buffer, memory));
    return file_.write(buffer, offset);
  }
  DMAREADY_TRY(file_.read(buffer, offset));
  return is_host_ ? Attempt<>() : device_->upload(memory, buffer);
}

Attempt<> Lane::transfer(const IoRound& round, Latencies& latencies) {
  auto started = std::chrono::steady_clock::now();
  for (std::size_t slot = 0; slot < round.blocks; ++slot) {
    DMAREADY_TRY(move_block(round, slot));
    const auto now = std::chrono::steady_clock::now();
    latencies.add(now - std::exchange(started, now));
  }
  return round.writing ? file_.flush() : Attempt<>();
}

Attempt<> Lane::verify(const IoRound& round) {
  return for_each_run(round, [&](const Run& run) -> Attempt<> {
    round.pattern.poison(run.staging, run.position);
    DMAREADY_TRY(round.writing ? file_.read(run.staging, run.file_offset)
                               : device_->download(run.staging, memory_.get() + run.memory_offset));
    const auto damage = round.pattern.find_mismatch(run.staging, run.position);
    if (!damage) return {};
    const char* const place = round.writing ? "written, as POSIX reads it back" : "read";
    return std::unexpected(
        Problem{Status::fail, Reason::data_mismatch,
                std::format("the data {} from offset {}: {}", place, run.file_offset, *damage)});
  });
}

}  // namespace dmaready
