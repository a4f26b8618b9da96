#include "daemon/transfers/storage/kind.h"

#include <algorithm>
#include <expected>
#include <format>

#include "core/base/text.h"
#include "daemon/output/transfer_table.h"
#include "daemon/transfers/storage/bench.h"
#include "daemon/transfers/storage/budget.h"
#include "daemon/transfers/storage/evaluation.h"
#include "daemon/transfers/storage/task.h"
#include "daemon/transfers/storage/write_ledger.h"
#include "probes/host/host_root.h"

namespace dmaready {
namespace {

constexpr const char* kWritesKey = "writes";
constexpr const char* kVolumesKey = "volumes";

class StorageKind final : public TestKind {
 public:
  KindInfo get_info() const override {
    KindInfo info{.check = Check::storage,
                  .capabilities = {Capability::gpu_storage_direct},
                  .interval = interval_,
                  .figure_help = "The last verified storage bandwidth."};
    if (directories_.empty() && volume_directories_.empty())
      info.unconfigured = Problem{Status::unsupported, Reason::no_storage_dir, "--storage-dir is not set"};
    return info;
  }

  Options get_options(SettingGroup group) override {
    if (group == SettingGroup::host) {
      return {
          {"storage-dir", "DIR,...", "", "Directories for the storage test, as this process sees them",
           store(directories_, make_list_parser(make_directory_path_parser()))},
          {"volume-dir", "DIR,...", "", "More of them, as the host names them, that must be on data volumes",
           store(volume_directories_, make_list_parser(make_directory_path_parser()))},
          {"storage-floor", "GB/S", "0", "Fail a storage figure under this; 0 is off",
           store(floor_gigabytes_, make_range_parser(0.0, 1e6))}};
    }
    if (group != SettingGroup::daemon) return {};
    return {
        {"storage-interval", "DURATION", "6h", "Time between storage tests",
         store(interval_, parse_duration)},
        {"write-budget", "BYTES", "10GiB", "The most that scheduled tests write to one volume in 24 hours",
         store(daily_bytes_, parse_size)}};
  }

  std::vector<Task> plan(const HostScan& scan) const override {
    std::vector<Task> tasks;
    for (const StorageJob& largest : get_jobs()) {
      const StorageJob job = get_budget(scan).make_routine_job(largest);
      const auto mount = job.on_data_volume ? scan.mounts.find_mount_above_host_path(job.directory)
                                            : scan.mounts.find_mount_above(job.directory);
      for (const Gpu& gpu : scan.inventory.gpus) {
        Task& task = tasks.emplace_back(make_storage_task(scan, {gpu}, job));
        // What was found on one volume says nothing of another.
        if (mount) task.versions["mount"] = *mount;
      }
    }
    return tasks;
  }

  Attempt<Answer> answer_question(const Question& question, const Task& task, const HostScan& scan,
                                  RunTrigger occasion, Timestamp now, Json& memory) const override {
    const auto& observed = std::get<ObservedVolume>(question.about);
    const auto& routine = std::get<StorageJob>(task.test);
    if (!memory.is_object()) memory = Json::object();
    DMAREADY_TRY(record_filesystem(routine.directory, observed, memory[kVolumesKey]));

    if (!observed.has_room) return WriteGrant{};

    // Charged before the worker can write, so that a crash cannot make writes go uncounted.
    auto ledger = memory[kWritesKey].get<WriteLedger>();
    const VolumeId volume{routine.directory, observed.device};
    const std::uint64_t left = ledger.get_remaining_bytes(volume, daily_bytes_, now);
    const auto job = get_budget(scan).make_job(routine, occasion, left);
    if (!job) {
      return std::unexpected(
          Problem{Status::skipped, Reason::write_budget_spent,
                  std::format("{} of {} a day is left", format_bytes(left), format_bytes(daily_bytes_))});
    }
    ledger.charge(volume, get_bytes_written_by(*job), now);
    memory[kWritesKey] = ledger;
    return WriteGrant{job->threads, job->file_bytes};
  }

  void forget(Json& memory) const override {
    if (memory.is_object()) memory.erase(kVolumesKey);
  }

  bool is_settled(const Task& /*task*/, const Findings& findings) const override {
    return std::ranges::none_of(findings, [](const Finding& one) {
      return has_failed(one) || one.get_reason() == Reason::below_floor ||
             one.get_reason() == Reason::worker_not_started || one.get_reason() == Reason::test_killed;
    });
  }

  std::vector<Reason> list_suspected_causes(const Finding& transfer) const override {
    if (transfer.get_reason() == Reason::gpu_error) return {Reason::device_not_accessible};
    const bool asked_for = transfer.mode == StorageMode::bounced && transfer.is_working();
    if (transfer.get_reason() == Reason::storage_bounced && !asked_for)
      return {Reason::p2pdma_disabled, Reason::small_bar};
    return {};
  }

  Evaluation evaluate(Capability /*capability*/, const Evidence& gpu,
                      const Evidence& /*node*/) const override {
    return evaluate_storage(gpu);
  }

  std::string format_table(const Findings& findings, const Inventory& inventory) const override {
    return format_transfer_table(findings, inventory,
                                 {.check = Check::storage,
                                  .title = "Storage, in GB/s",
                                  .device = "VOLUME",
                                  .inward = "WRITE",
                                  .outward = "READ",
                                  .outward_direction = StorageDirection::read});
  }

  std::unique_ptr<Bench> make_bench() const override { return make_storage_bench(); }

  // One for each directory.
  std::vector<StorageJob> get_jobs() const {
    std::vector<StorageJob> jobs;
    for (const auto& directory : directories_) {
      if (!std::ranges::contains(volume_directories_, directory))
        jobs.push_back({.directory = directory, .needs_grant = true});
    }
    for (const auto& directory : volume_directories_)
      jobs.push_back({.directory = directory, .on_data_volume = true, .needs_grant = true});
    return jobs;
  }

 private:
  // For each thread, a staging block and the library's bounce buffer.
  std::uint64_t get_host_buffers(const Task& task) const override {
    const auto* job = std::get_if<StorageJob>(&task.test);
    return job == nullptr ? 0 : static_cast<std::uint64_t>(job->threads) * (job->block_bytes + (16 << 20));
  }

  WriteBudget get_budget(const HostScan& scan) const {
    return {daily_bytes_, interval_, scan.inventory.gpus.size()};
  }

  static Attempt<> record_filesystem(const std::string& directory, const ObservedVolume& observed,
                                     Json& known) {
    if (!known.is_object()) known = Json::object();
    const auto before = from_json_value<ObservedVolume>(known[directory]);
    if (before && has_left_filesystem(*before, observed)) {
      return std::unexpected(
          Problem{Status::fail, Reason::volume_changed,
                  std::format("{} was {} of a filesystem of type {}, and is now {} of one of type {}",
                              directory, before->path_in_filesystem, before->filesystem,
                              observed.path_in_filesystem, observed.filesystem)});
    }
    if (!observed.filesystem.empty()) known[directory] = observed;
    return {};
  }

  void apply_floor(Finding& figure, const Task& task, const Measured& /*measured*/) const override {
    const double gigabytes = *figure.get_rate() / kGigabyte;
    if (gigabytes >= floor_gigabytes_) return;
    // A drive cannot show its speed in a test that was shrunk to spare it.
    const auto& job = std::get<StorageJob>(task.test);
    const auto* figures = figure.get_figures<StorageDetails>();
    const bool shrunk = task.scheduled && figures != nullptr &&
                        2 * figures->bytes < job.file_bytes * static_cast<std::uint64_t>(job.threads);
    const bool in_doubt = shrunk && 2 * gigabytes >= floor_gigabytes_;
    mark_slow(figure, in_doubt ? Status::unknown : Status::fail,
              std::format("{} GB/s is under the storage floor of {:g}{}", format_significant(gigabytes),
                          floor_gigabytes_, in_doubt ? ", but the test was too small to tell" : ""),
              "Check the drive's health, link and other load, and compare with dmaready bench storage.");
  }

  std::vector<std::string> directories_;
  std::vector<std::string> volume_directories_;
  double floor_gigabytes_ = 0;
  Seconds interval_{};
  std::uint64_t daily_bytes_ = 0;
};

}  // namespace

std::shared_ptr<TestKind> make_storage_kind() { return std::make_shared<StorageKind>(); }

std::vector<std::string> get_storage_directories(const Kinds& kinds, const std::string& host_root) {
  std::vector<std::string> directories;
  for (const StorageJob& job : dynamic_cast<const StorageKind&>(get_kind(kinds, Check::storage)).get_jobs())
    directories.push_back(job.on_data_volume ? HostRoot(host_root).locate(job.directory) : job.directory);
  return directories;
}

}  // namespace dmaready
