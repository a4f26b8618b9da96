#include "daemon/transfers/storage/bench.h"

#include <algorithm>
#include <format>
#include <map>

#include "daemon/output/columns.h"
#include "daemon/transfers/storage/task.h"

namespace dmaready {
namespace {

enum class StorageMemory { gpu, host };
DMAREADY_NAMES(StorageMemory, "gpu", "host")

constexpr int kMaxStorageThreads = 256;
constexpr std::uint64_t kSectorBytes = 512;
constexpr std::uint64_t kMaxStorageBlockBytes = 1 << 30;
constexpr std::uint64_t kMaxBytesInFlight = std::uint64_t{8} << 30;
constexpr std::uint64_t kMaxStorageFileBytes = std::uint64_t{1} << 40;

auto make_sector_size_parser(std::uint64_t maximum) {
  return [maximum](std::string_view text) -> Result<std::uint64_t> {
    auto bytes = parse_size(text);
    if (!bytes || (*bytes > 0 && *bytes <= maximum && *bytes % kSectorBytes == 0)) return bytes;
    return make_error("'{}' is not a multiple of {} bytes up to {}", text, kSectorBytes,
                      format_bytes(maximum));
  };
}

// What a slow disk needs for the work beyond that of the default job, which the worker's deadline covers.
Seconds compute_extra_storage_time(const StorageJob& job) {
  const auto on_slow_disk = [](const StorageJob& sized) {
    const double bytes = static_cast<double>(sized.file_bytes) * sized.threads;
    return bytes / 20e6 + bytes / static_cast<double>(sized.block_bytes) / 200;
  };
  // Preparing and verifying are outside the duration, and take as long again or more.
  const double each = std::max(on_slow_disk(job) - on_slow_disk({}), 0.0) + 10 * job.duration.count();
  return Seconds(each * static_cast<double>(job.modes.size() * job.directions.size()));
}

Row make_storage_row(const Finding& finding, std::string memory) {
  const StorageDetails& figures = *finding.get_figures<StorageDetails>();
  const auto microseconds = [](Seconds time) {
    return time > Seconds::zero() ? std::format("{:.0f}", time / std::chrono::microseconds(1)) : "";
  };
  return {std::move(memory),
          std::string(get_name(*finding.mode)),
          std::string(get_name(*finding.direction)),
          std::format("{:.3f}", *finding.get_rate() / kGigabyte),
          std::format("{:.0f}", figures.iops),
          microseconds(figures.latency_p50),
          microseconds(figures.latency_p90),
          microseconds(figures.latency_p99),
          microseconds(figures.latency_p999)};
}

// As fio reports a group: all the bytes, over the longest time.
Finding sum_gpu_results(const Findings& parts) {
  const Seconds longest = std::ranges::max(parts, {}, &Finding::duration).duration;
  double rate = 0;
  StorageDetails figures;
  for (const Finding& part : parts) {
    rate += *part.get_rate() * (part.duration / longest);
    figures.iops += part.get_figures<StorageDetails>()->iops * (part.duration / longest);
  }
  Finding sum = parts.front();
  sum.measurement = {rate, figures};
  return sum;
}

class StorageBench final : public Bench {
 public:
  std::string get_help() const override { return "Measure storage I/O, with fio's knobs"; }

  Options get_options() override {
    return {
        {"dir", "DIR", "", "The directory to test in; required",
         store(job_.directory, make_directory_path_parser())},
        {"gpu", "ID,...", "",
         "PCI addresses or indices; threads take turns among them (default: the first GPU)",
         store(gpu_ids_, make_list_parser(parse_text))},
        {"memory", "KIND,...", "gpu", "Where the data lives: gpu, host",
         store(memories_, make_list_parser(parse_name<StorageMemory>))},
        {"io", "MODE,...", "",
         "direct (fallback forbidden), bounced (the library's fallback), posix (default: direct,posix)",
         store(modes_, make_list_parser(parse_name<StorageMode>))},
        {"rw", "WAY,...", "write,read", "read, write, randread, randwrite",
         store(job_.directions, make_list_parser(parse_name<StorageDirection>))},
        {"bs", "BYTES", "1MiB", "Block size",
         store(job_.block_bytes, make_sector_size_parser(kMaxStorageBlockBytes))},
        {"size", "BYTES", "16MiB", "Size of each thread's file",
         store(job_.file_bytes, parse_storage_file_size)},
        {"threads", "N", "16", "Threads, each with a file and one request in flight",
         store(job_.threads, make_range_parser(1, kMaxStorageThreads))},
        {"duration", "TIME", "",
         "Keep each mode and direction going this long (default: once over the files)",
         store(job_.duration, parse_duration)},
        {"buffered", "", "", "Leave out O_DIRECT; only with --io posix", store(job_.buffered, parse_switch)},
    };
  }

  Result<std::vector<Task>> plan(const HostRoot& /*root*/, const HostScan& scan) const override {
    DMAREADY_TRY(check_options());
    std::vector<Task> tasks;
    for (const StorageMemory memory : memories_) {
      StorageJob job = job_;
      if (!modes_.empty()) job.modes = modes_;
      if (memory == StorageMemory::host || job.buffered) job.modes = {StorageMode::posix};
      const auto gpus = memory == StorageMemory::gpu ? find_chosen_gpus(scan.inventory) : std::vector<Gpu>();
      DMAREADY_TRY(gpus);
      Task& task = tasks.emplace_back(make_storage_bench_task(scan, *gpus, job));
      if (memory == StorageMemory::gpu && gpus->empty()) task.failed_precondition = make_no_gpu_problem(scan);
    }
    return tasks;
  }

  std::string format_table(const Findings& findings) const override {
    std::map<std::tuple<bool, Mode, Direction>, Findings> groups;
    for (const Finding& finding : findings) {
      if (finding.get_figures<StorageDetails>() == nullptr || !finding.direction) continue;
      groups[{!finding.subject.gpu, *finding.mode, *finding.direction}].push_back(finding);
    }
    if (groups.empty()) return "";
    std::vector<Row> rows = {
        {"MEMORY", "IO", "RW", "GB/s", "IOPS", "p50 us", "p90 us", "p99 us", "p99.9 us"}};
    for (const auto& [key, group] : groups) {
      for (const Finding& finding : group) {
        rows.push_back(
            make_storage_row(finding, finding.subject.gpu ? finding.subject.gpu->to_string() : "host"));
      }
      if (group.size() > 1) rows.push_back(make_storage_row(sum_gpu_results(group), "together"));
    }
    return format_columns(rows);
  }

 private:
  Result<> check_options() const {
    const auto asks_for = [this](StorageMode mode) { return std::ranges::contains(modes_, mode); };
    const bool uses_library = asks_for(StorageMode::direct) || asks_for(StorageMode::bounced);
    const bool uses_gpu = std::ranges::contains(memories_, StorageMemory::gpu);
    if (job_.directory.empty()) return make_error("--dir is required");
    if (memories_.empty()) return make_error("--memory names nothing");
    if (job_.directions.empty()) return make_error("--rw names nothing");
    if (asks_for(StorageMode::direct) && asks_for(StorageMode::bounced)) {
      return make_error("--io takes direct or bounced, not both: the library reads its settings once");
    }
    if (uses_library && job_.buffered) return make_error("--buffered goes only with --io posix");
    if (uses_library && !asks_for(StorageMode::posix) && !uses_gpu)
      return make_error("--memory host has only --io posix");
    if (!gpu_ids_.empty() && !uses_gpu) return make_error("--gpu needs --memory gpu");
    if (job_.file_bytes < job_.block_bytes) {
      return make_error("--size {} is less than --bs {}", format_bytes(job_.file_bytes),
                        format_bytes(job_.block_bytes));
    }
    if (job_.block_bytes * static_cast<std::uint64_t>(job_.threads) > kMaxBytesInFlight) {
      return make_error("--bs times --threads is over {}", format_bytes(kMaxBytesInFlight));
    }
    return {};
  }

  Result<std::vector<Gpu>> find_chosen_gpus(const Inventory& inventory) const {
    std::vector<Gpu> gpus;
    if (gpu_ids_.empty() && !inventory.gpus.empty()) gpus.push_back(inventory.gpus.front());
    for (const auto& id : gpu_ids_) {
      const auto gpu = select_gpu(inventory, id);
      if (!gpu) return make_error("--gpu: {}", gpu.error().message);
      if (std::ranges::any_of(gpus, [&](const Gpu& one) { return one.pci.address == (*gpu)->pci.address; }))
        continue;
      gpus.push_back(**gpu);
      if (gpus.front().vendor != gpus.back().vendor) return make_error("--gpu mixes AMD and NVIDIA GPUs");
    }
    if (std::ssize(gpus) > job_.threads) return make_error("--threads is less than the number of GPUs");
    return gpus;
  }

  StorageJob job_;
  std::vector<std::string> gpu_ids_;
  std::vector<StorageMemory> memories_ = {StorageMemory::gpu};
  std::vector<StorageMode> modes_;
};

}  // namespace

std::unique_ptr<Bench> make_storage_bench() { return std::make_unique<StorageBench>(); }

Result<std::uint64_t> parse_storage_file_size(std::string_view text) {
  return make_sector_size_parser(kMaxStorageFileBytes)(text);
}

Task make_storage_bench_task(const HostScan& scan, const std::vector<Gpu>& gpus, StorageJob job) {
  job.file_bytes -= job.file_bytes % job.block_bytes;
  Task task = make_storage_task(scan, gpus, job);
  task.extra_time = compute_extra_storage_time(job);
  return task;
}

Problem make_no_gpu_problem(const HostScan& scan) {
  for (const FailedPrecondition& failed_precondition : scan.failed_preconditions) {
    if (failed_precondition.problem.reason == Reason::topology_unreadable) return failed_precondition.problem;
  }
  return {Status::unsupported, Reason::no_gpu, "there is no GPU to test",
          "Run this on a GPU node, or pass --memory host."};
}

}  // namespace dmaready
