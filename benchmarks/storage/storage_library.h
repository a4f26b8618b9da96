#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "benchmarks/storage/file_api.h"
#include "benchmarks/storage/transfer.h"
#include "core/model/inventory.h"
#include "core/model/problem.h"

namespace dmaready {

// hipFile or cuFile. Thread-safe. A refusal for want of a direct path is storage_bounced.
class StorageLibrary {
 public:
  // Ends when dropped.
  using Registration = std::unique_ptr<void, std::function<void(void*)>>;

  // Requests so far, by the way they went.
  struct Paths {
    std::uint64_t direct = 0;
    std::uint64_t bounced = 0;
  };

  // Loads the library and opens its driver, which stays open until exit.
  static Attempt<StorageLibrary> open(GpuVendor vendor);

  // cuFile opens each file that is registered again, by its name.
  static bool needs_file_names(GpuVendor vendor) { return vendor == GpuVendor::nvidia; }

  const std::string& get_name() const { return name_; }

  // udev_data_missing is only a suspicion: cuFile has the same answer for other files that it refuses.
  Attempt<Registration> register_file(int descriptor) const;
  Attempt<Registration> register_memory(std::byte* base, std::size_t bytes) const;

  struct Request {
    void* file;       // a registration
    std::byte* base;  // of registered memory
    std::size_t base_offset;
    std::uint64_t file_offset;
    std::size_t bytes;
  };
  Attempt<> read(const Request& request) const;
  Attempt<> write(const Request& request) const;
  CallResult read_once(const Request& request) const;

  // Nothing if this release has no counters.
  std::optional<Paths> get_paths() const;

 private:
  StorageLibrary(std::string name, const FileApi& api);
  Attempt<> check(const char* call, FileApi::Outcome outcome) const;

  std::string name_;
  std::string read_name_;
  std::string write_name_;
  FileApi api_;
};

// Whether the HIP runtime is known to lack the calls that hipFile's direct path needs.
bool hip_lacks_file_calls();

}  // namespace dmaready
