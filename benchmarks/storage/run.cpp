#include "benchmarks/storage/run.h"

#include <algorithm>
#include <atomic>
#include <expected>
#include <format>

#include "benchmarks/storage/data_volume.h"
#include "benchmarks/storage/engine.h"
#include "benchmarks/storage/environment.h"
#include "benchmarks/storage/path_proof.h"
#include "benchmarks/storage/refusal.h"
#include "benchmarks/storage/transfer.h"
#include "benchmarks/worker/background.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

Measurement make_measurement(const IoTotals& tally, std::uint64_t block_bytes) {
  const std::uint64_t requests = tally.latencies.get_count();
  const double iops = static_cast<double>(requests) / tally.time.count();
  return {iops * static_cast<double>(block_bytes),
          StorageDetails{.bytes = requests * block_bytes,
                         .block_bytes = block_bytes,
                         .iops = iops,
                         .latency_p50 = tally.latencies.get_quantile(0.5),
                         .latency_p90 = tally.latencies.get_quantile(0.9),
                         .latency_p99 = tally.latencies.get_quantile(0.99),
                         .latency_p999 = tally.latencies.get_quantile(0.999)}};
}

class StorageRun {
 public:
  StorageRun(const Job& job, StorageJob test, const HostRoot& root, Volume volume, Channel& channel)
      : test_(std::move(test)),
        gpus_(job.gpus),
        root_(root),
        volume_(std::move(volume)),
        channel_(channel),
        targets_(std::max<std::size_t>(gpus_.size(), 1)),
        engine_(test_, targets_.size()) {}

  void run() {
    // The runtimes take longer to start than the I/O takes, so they start side by side with it.
    std::vector<std::future<Attempt<std::unique_ptr<Device>>>> opening;
    opening.reserve(gpus_.size());
    for (const auto& gpu : gpus_) opening.push_back(start_in_background([gpu] { return open_gpu(gpu); }));
    const std::optional<StorageMode> mode = find_chosen_library_mode();
    const bool unsafe = mode == StorageMode::direct && test_.p2pdma_unsafe;
    std::future<Attempt<StorageLibrary>> library;
    if (mode && !unsafe) {
      library = start_in_background([vendor = gpus_.front().vendor] { return StorageLibrary::open(vendor); });
    }

    if (const auto made = create_files(library.valid()); !made) return fail_target(made.error());
    allocate(opening);
    if (std::ranges::contains(test_.modes, StorageMode::posix)) measure(StorageMode::posix, nullptr);
    if (!mode || !has_active_target()) return;
    library_mode_ = mode;
    if (!unsafe) return use_library(*mode, library);
    fail_target({Status::skipped, Reason::kernel_p2pdma_unsafe,
                 std::format("not tried: peer-to-peer I/O can corrupt memory on {}", test_.kernel_release)});
  }

 private:
  // A GPU, or host memory.
  struct Target {
    bool active = true;
    bool integrated = false;
  };

  std::optional<StorageMode> find_chosen_library_mode() const {
    for (const StorageMode mode : {StorageMode::bounced, StorageMode::direct}) {
      if (!gpus_.empty() && std::ranges::contains(test_.modes, mode)) return mode;
    }
    return std::nullopt;
  }

  bool has_active_target() const { return std::ranges::any_of(targets_, &Target::active); }

  Problem add_refusal_cause(std::size_t index, const Problem& problem) const {
    if (!library_mode_ || problem.status == Status::skipped) return problem;
    const bool amd = gpus_[index].vendor == GpuVendor::amd;
    const LibraryProperties facts{.takes_o_direct = engine_.get_first_file().is_direct(),
                                  .gpu_is_integrated = targets_[index].integrated,
                                  .hip_lacks_file_calls = amd && hip_lacks_file_calls(),
                                  .cufile_uses_p2pdma = !amd && cufile_uses_p2pdma()};
    return explain_refusal(problem, *library_mode_, library_ ? LibraryStage::open : LibraryStage::opening,
                           find_refusal_causes(root_, test_, gpus_[index], volume_, facts));
  }

  // Reports why a target cannot go on, once for all that it had left to do.
  void fail_target(std::size_t index, const Problem& problem) {
    if (!std::exchange(targets_[index].active, false)) return;
    engine_.retire(index, problem);
    Observation observation{
        .mode = library_mode_, .problem = add_refusal_cause(index, problem), .gpu_index = index};
    if (library_mode_ == StorageMode::direct && problem.status != Status::skipped) {
      const bool untold = problem.status == Status::unknown || observation.problem->fault == Fault::container;
      observation.direct = untold ? Tristate::unknown : Tristate::no;
    }
    channel_.report(std::move(observation));
  }

  void fail_target(const Problem& problem) {
    for (std::size_t index = 0; index < targets_.size(); ++index) fail_target(index, problem);
  }

  void keep_healthy(const Engine::Outcomes& outcomes) {
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      if (!outcomes[index]) fail_target(index, outcomes[index].error());
    }
  }

  Attempt<> create_files(bool for_library) {
    channel_.report_step("creating files in " + test_.directory);
    DMAREADY_TRY(engine_.create_files(for_library && StorageLibrary::needs_file_names(gpus_.front().vendor)));
    const ScratchFile& file = engine_.get_first_file();
    if (!file.is_direct() || test_.block_bytes % file.get_alignment() == 0) return {};
    return std::unexpected(Problem{Status::unsupported, Reason::volume_ineligible,
                                   std::format("O_DIRECT needs multiples of {} bytes here, not {}",
                                               file.get_alignment(), test_.block_bytes),
                                   "Choose a block size that is such a multiple."});
  }

  void allocate(std::vector<std::future<Attempt<std::unique_ptr<Device>>>>& opening) {
    std::vector<Attempt<std::unique_ptr<Device>>> devices;
    if (gpus_.empty()) {
      channel_.report_step("allocating host memory");
      devices.emplace_back(open_host());
    } else {
      channel_.report_gpu_step("opening the GPU and allocating its memory");
    }
    for (std::size_t index = 0; index < opening.size(); ++index) {
      const auto& device = devices.emplace_back(opening[index].get());
      targets_[index].integrated = device && (*device)->is_integrated();
    }
    keep_healthy(engine_.allocate(std::move(devices), gpus_.empty()));
  }

  void use_library(StorageMode mode, std::future<Attempt<StorageLibrary>>& opening) {
    channel_.report_step("opening the storage library");
    auto opened = opening.get();
    if (!opened) return fail_target(opened.error());
    const StorageLibrary& library = library_.emplace(std::move(*opened));
    channel_.report_step("registering files and memory with " + library.get_name());
    keep_healthy(engine_.register_with(library, mode == StorageMode::direct));
    if (mode == StorageMode::direct && gpus_.front().vendor == GpuVendor::amd) {
      channel_.report_step("trying hipFileRead");
      keep_healthy(engine_.run_on_first_lanes(
          [&](Lane& lane) { return try_hipfile_path(library, lane, test_.block_bytes); }));
    }
    measure(mode, &library);
  }

  void measure(StorageMode mode, const StorageLibrary* library) {
    auto directions = test_.directions;
    // Reads come first if they can check what another mode wrote.
    std::ranges::sort(directions, {}, [this](StorageDirection way) {
      return std::pair(is_write(way) == engine_.are_files_registered(), way);
    });
    for (const StorageDirection direction : directions) {
      if (has_active_target()) measure(mode, direction, library);
    }
  }

  void measure(StorageMode mode, StorageDirection direction, const StorageLibrary* library) {
    channel_.report_step(std::format("{} {} in {}", get_name(mode), get_name(direction), test_.directory));
    const bool direct = mode == StorageMode::direct;
    const PathCounts before = direct ? library->get_paths() : std::nullopt;
    std::vector<std::atomic_flag> corrupt(targets_.size());
    const auto results = engine_.measure(direction, library, [&](std::size_t index, const Problem& mismatch) {
      if (corrupt[index].test_and_set()) return;
      channel_.report({.mode = mode, .direction = direction, .problem = mismatch, .gpu_index = index});
    });
    const Attempt<Tristate> path =
        direct ? evaluate_path(*library, before, library->get_paths()) : Tristate::no;

    for (std::size_t index = 0; index < targets_.size(); ++index) {
      if (!targets_[index].active || corrupt[index].test()) continue;
      Observation observation{.mode = mode, .direction = direction, .gpu_index = index};
      if (const Attempt<IoTotals>& result = results[index]; result && path) {
        channel_.report(add_measurement(std::move(observation), *result, *path));
      } else if (result || result.error().reason == Reason::storage_bounced) {
        fail_target(index, result ? path.error() : result.error());
      } else {
        observation.problem = add_refusal_cause(index, result.error());
        channel_.report(std::move(observation));
      }
    }
  }

  Observation add_measurement(Observation observation, const IoTotals& tally, Tristate direct) const {
    observation.measurement = make_measurement(tally, test_.block_bytes);
    observation.duration = tally.time;
    observation.direct = direct;
    if (!library_) {
      if (!engine_.get_first_file().is_direct())
        observation.note = "through the page cache, without O_DIRECT";
    } else if (direct == Tristate::yes) {
      observation.note = describe_storage_path(root_, gpus_[observation.gpu_index], volume_);
    } else if (direct == Tristate::no) {
      observation.problem = Problem{Status::warn, Reason::storage_bounced,
                                    library_->get_name() + " went through host memory, as asked",
                                    "Measure the direct path with --io direct."};
    } else {
      observation.problem =
          Problem{Status::warn, Reason::storage_bounced,
                  library_->get_name() + "'s counters show none of these requests, so their path is unknown"};
    }
    return observation;
  }

  const StorageJob test_;
  const std::vector<GpuTarget>& gpus_;
  const HostRoot& root_;
  const Volume volume_;
  Channel& channel_;
  std::vector<Target> targets_;
  std::optional<StorageMode> library_mode_;  // once POSIX I/O is over
  std::optional<StorageLibrary> library_;
  Engine engine_;
};

// Shrinks the test to what the parent grants. It is asked even about a full volume, which may be the wrong
// one.
Attempt<Volume> prepare_volume(const Job& job, const HostRoot& root, StorageJob& test, Channel& channel) {
  // First, since what a killed worker left may be what fills the volume.
  if (!job.gpus.empty() && StorageLibrary::needs_file_names(job.gpus.front().vendor))
    remove_abandoned_scratch_files(test.directory);
  auto volume = probe_volume(root, test.directory);
  if (!volume) return std::unexpected(make_volume_problem(test.directory, volume.error().code));
  const std::uint64_t needed = test.file_bytes * static_cast<std::uint64_t>(test.threads);
  const bool has_room = volume->has_room_for(needed);
  if (test.needs_grant) {
    const Mount mount = volume->mount.value_or(Mount{});
    const auto grant = std::get<WriteGrant>(channel.ask_daemon(
        {ObservedVolume{volume->device, mount.filesystem, mount.path_in_filesystem, has_room}}));
    test.threads = std::clamp(grant.threads, 1, test.threads);
    test.file_bytes =
        std::clamp(grant.file_bytes - grant.file_bytes % test.block_bytes, test.block_bytes, test.file_bytes);
  }
  if (has_room) return std::move(*volume);
  return std::unexpected(
      Problem{Status::skipped, Reason::volume_full,
              std::format("{} has {} free of {}; the test needs {} and leaves the last 5% or 16 GiB alone",
                          test.directory, format_bytes(volume->free_bytes), format_bytes(volume->total_bytes),
                          format_bytes(needed))});
}

}  // namespace

void run_test(const Job& job, const StorageJob& test, Channel& channel) {
  const HostRoot root(job.host_root);
  channel.report_step("examining " + test.directory);
  StorageJob granted = test;
  const auto volume = resolve_test_directory(root, test).and_then([&](const std::string& path) {
    granted.directory = path;
    return prepare_volume(job, root, granted, channel);
  });
  if (volume) return StorageRun(job, granted, root, *volume, channel).run();
  for (std::size_t index = 0; index < std::max<std::size_t>(job.gpus.size(), 1); ++index) {
    channel.report({.problem = volume.error(), .gpu_index = index});
  }
}

}  // namespace dmaready
