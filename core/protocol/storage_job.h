#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/base/clock.h"
#include "core/model/finding.h"
#include "core/model/storage.h"

namespace dmaready {

// A write and read test in one directory. The defaults are those of `dmaready bench storage`.
struct StorageJob {
  static constexpr const char* kName = "storage";

  std::string directory;        // as this process sees it, unless it is on_data_volume
  bool on_data_volume = false;  // it is then the host's path, and must not lie on the system's disk
  // Direct and bounced exclude each other: the libraries read their settings once.
  std::vector<StorageMode> modes = {StorageMode::direct, StorageMode::posix};
  std::vector<StorageDirection> directions = {StorageDirection::write, StorageDirection::read};
  int threads = 16;
  std::uint64_t file_bytes = 16 << 20;  // each thread has a file; a multiple of block_bytes
  std::uint64_t block_bytes = 1 << 20;
  Seconds duration{};        // of I/O in each mode and direction; 0 goes over the files once
  bool buffered = false;     // POSIX I/O goes through the page cache
  bool needs_grant = false;  // the worker asks before it writes, and keeps to the answer

  // From the scan.
  std::string kernel_release;
  Tristate p2pdma = Tristate::unknown;
  bool p2pdma_unsafe = false;
  std::vector<PciAddress> gpus_with_ais;  // those whose KFD node has the capability
};

// The worker's question before it creates files. Only the worker may touch the volume, which can hang.
struct ObservedVolume {
  static constexpr const char* kName = "volume";

  std::uint64_t device = 0;
  std::string filesystem;          // its type; empty if unknown
  std::string path_in_filesystem;  // of the directory: "/" if the filesystem's root is mounted on it
  bool has_room = true;            // if not, the worker writes nothing, whatever it is granted

  bool operator==(const ObservedVolume&) const = default;
};

// The answer: the job's size, which is never more than it was.
struct WriteGrant {
  static constexpr const char* kName = "grant";

  int threads = 0;
  std::uint64_t file_bytes = 0;
};

void to_json(nlohmann::json& out, const StorageJob& job);
void from_json(const nlohmann::json& in, StorageJob& job);
void to_json(nlohmann::json& out, const ObservedVolume& volume);
void from_json(const nlohmann::json& in, ObservedVolume& volume);

}  // namespace dmaready
