#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "benchmarks/storage/lane.h"
#include "benchmarks/storage/thread_group.h"

namespace dmaready {

// What one device's lanes moved and verified.
struct IoTotals {
  Seconds time{};
  Latencies latencies;
};

// Runs a job's lanes side by side. They take turns among the devices, as fio's jobs do. Every result is a
// list with one entry for each device; a device that has a problem sits out the rest of the call.
class Engine {
 public:
  using Outcomes = std::vector<Attempt<>>;
  using IoTotalsList = std::vector<Attempt<IoTotals>>;
  // Called on a lane's thread as soon as it sees wrong data, since another lane may never return.
  using OnMismatch = std::function<void(std::size_t device, const Problem&)>;

  Engine(const StorageJob& job, std::size_t device_count);
  ~Engine();

  // These two come first, in this order.
  Attempt<> create_files(bool need_names);
  Outcomes allocate(std::vector<Attempt<std::unique_ptr<Device>>> devices, bool is_host);

  // Every later call leaves this device out, and gives this problem for it.
  void retire(std::size_t device, Problem problem);

  const ScratchFile& get_first_file() const { return lanes_.front()->get_file(); }
  bool are_files_registered() const { return content_.has_value(); }

  Outcomes register_with(const StorageLibrary& library, bool direct);
  // Runs `work` on one lane of each device, on that lane's thread.
  Outcomes run_on_first_lanes(const std::function<Attempt<>(Lane&)>& work);

  // Goes over the files once, or for the job's duration. A null library means POSIX I/O.
  IoTotalsList measure(StorageDirection direction, const StorageLibrary* library,
                       const OnMismatch& on_mismatch);

 private:
  // Runs `work` on the lanes of the devices that are still well, and notes who no longer is.
  void run_on_lanes(Outcomes& outcomes, const std::function<Attempt<>(std::size_t lane)>& work);
  // Returns how long the transfers took, from the first start to the last end.
  Seconds run_round(const IoRound& round, const OnMismatch& on_mismatch, Outcomes& outcomes,
                    std::vector<IoTotals>& tallies);

  const StorageJob& job_;
  Outcomes health_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::optional<Lane>> lanes_;
  std::optional<Pattern> content_;  // what the files hold from end to end, if that is known
  ThreadGroup threads_;
};

}  // namespace dmaready
